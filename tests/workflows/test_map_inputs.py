"""The `map` section, from the command line's words to the maps."""

from pathlib import Path

import healpy as hp
import numpy as np
import pytest
from astropy.table import Table

import ksznet
from ksznet.config.compose import load
from ksznet.io.maps import write_map
from ksznet.runs.inputs.maps import MapInputs

# Each preset's µK per stored unit, its frame and its beam.
PRESETS = {
    "planck100": (1e6, "galactic", 9.66),
    "planck143": (1e6, "galactic", 7.22),
    "planck217": (1e6, "galactic", 4.90),
    "planck353": (1e6, "galactic", 4.92),
    "smica": (1e6, "galactic", 5.0),
    "wmap": (1e3, "galactic", 13.2),
    "websky": (1, "equatorial", 0.0),
    "flender": (1, "equatorial", 0.0),
    "act150": (1, None, None),
    "so145": (1, None, 1.4),
}
QUICK = ["stack.filter=null", "stack.unit=deg", "stack.bins=[0,1]", "stack.image=false", "nulls.random_positions=0"]
QUICK += ["nulls.shuffles=0", "nulls.simulated_cmb=false"]


def inputs(*words):
    options = load("stack", words).map
    return MapInputs(options, lambda name: any(word.startswith(f"{name}=") for word in words), ksznet.Cuts())


def test_every_preset_is_listed():
    assert {path.stem for path in (Path(__file__).parents[2] / "conf/map").iterdir()} == {*PRESETS, "generic"}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_supplies_what_the_header_lacks_and_says_so(tmp_path, rng, preset):
    factor, frame, beam = PRESETS[preset]
    values = rng.normal(0, 100, 192)
    path = tmp_path / "m.fits"
    if frame:
        hp.write_map(path, values / factor, dtype=np.float32)
    else:
        write_map(path, ksznet.equatorial_band(4, 60, 24), {"T": values})
    files = inputs(f"map={preset}", f"map.path={path}")
    sky = files.sky()
    np.testing.assert_allclose(sky.values, values, rtol=1e-6)
    assert sky.geometry.frame == (frame or "equatorial")
    assert (sky.beam and sky.beam.fwhm_arcmin) == beam
    assert len(files.cuts.assumptions) == (2 if frame else 1)
    assert f"m.fits: pixels in {files.options.unit}" in files.cuts.assumptions


def test_acts_beam_is_its_file(tmp_path, shared, rng):
    write_map(tmp_path / "m.fits", ksznet.equatorial_band(4, 60, 24), {"T": rng.normal(0, 100, 192)})
    beam_file = shared / "maps/act_planck_dr5.01_s08s18_f150_daynight_beam.txt"
    sky = inputs("map=act150", f"map.path={tmp_path}/m.fits", f"map.beam_file={beam_file}").sky()
    ell = np.arange(2000, 5000)
    assert np.mean(sky.beam(ell) / ksznet.Beam(1.4)(ell)) == pytest.approx(0.89, abs=0.01)


@pytest.mark.parametrize("option", ["mask", "ivar"])
def test_the_advised_options_mend_a_bare_file(tmp_path, rng, option):
    write_map(tmp_path / "m.fits", ksznet.healpix(8), {"T": rng.normal(0, 100, 768)}, "uK")
    north = np.arange(192) < 88
    np.savez(tmp_path / "bare.npz", south=~north, north=north)
    words = [f"map.path={tmp_path}/m.fits", f"map.{option}={tmp_path}/bare.npz"]
    for name, value in (("field", "north"), ("ordering", "ring"), ("frame", "equatorial")):
        with pytest.raises(ksznet.InputError, match=f"map.{option}_{name}="):
            inputs(*words).bands()
        words.append(f"map.{option}_{name}={value}")
    sky, _, _ = inputs(*words).bands()
    np.testing.assert_array_equal(sky.good, hp.ud_grade(north.astype(float), 8) > 0)


def test_a_depth_file_masks_and_weights_the_objects(run, scattered, rng):
    geometry = ksznet.equatorial_band(10, 15, 90)
    longitude = np.degrees(np.arctan2(*geometry.directions(np.arange(geometry.n_pixels)).T[1::-1]))
    depth = np.select([longitude < 30, longitude < 60], [1.0, 0.04], 0.0)
    noise = rng.normal(size=geometry.n_pixels) / np.sqrt(np.maximum(depth, 0.04))
    write_map(Path("m.fits"), geometry, {"T": 10 * noise}, "uK")
    write_map(Path("ivar.fits"), geometry, {"ivar": depth})
    clusters = scattered(900, ra=(2, 88), dec=(-8, 8))
    clusters = clusters.select(np.abs((clusters.ra + 15) % 30 - 15) > 2)  # none straddles two depths
    ksznet.write_catalog("c.fits", clusters)

    result = run("stack", "catalog.path=c.fits", "map.path=m.fits", "map.ivar=ivar.fits", *QUICK, "out=s")
    objects = Table.read("s/objects.fits")
    objects.rename_columns(objects.colnames, [name.lower() for name in objects.colnames])
    assert result["n_objects"] == np.count_nonzero(clusters.ra < 60)
    deep = objects["ra"] < 30
    assert objects["stack_weight"][deep].mean() / objects["stack_weight"][~deep].mean() == pytest.approx(25, rel=0.3)
