"""Each preset for tables, built on a file in its survey's layout; the options of the readers; and `inspect`."""

import h5py
import healpy as hp
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

from ksznet.catalog import TRUTH, Box, Cuts, Points
from ksznet.commands.inspect import inspect
from ksznet.config.compose import load
from ksznet.errors import InputError
from ksznet.io.layouts import write_magneticum
from ksznet.io.resources import bundled
from ksznet.physics.cosmology import Cosmology
from ksznet.physics.theory import to_m500
from ksznet.runs.inputs import tables

C_KMS = 299_792.458
PLACES = {"RA": [30.0, 40, 50], "DEC": [0.0, 1, 2]}
VIZIER = {"RAJ2000": PLACES["RA"], "DEJ2000": PLACES["DEC"]}
APEX = {"long": [264.021], "lat": [48.253]}  # where the Sun is heading, at 370 km/s
BOSS = PLACES | {
    "Z": [0.3, 0.5, 0.8],
    "WEIGHT_FKP": [0.2] * 3,
    "WEIGHT_CP": [2.0, 1, 1],
    "WEIGHT_NOZ": [3.0, 1, 1],
    "WEIGHT_SYSTOT": [1.5, 0.9, 1],
}

# For each preset: a file's columns, and the values that must be read from it.
CATALOGS = {
    "generic": (PLACES | {"z": [0.1, 0.2, 0.3]}, {"ra": [30, 40, 50]}),
    "psz2": (PLACES | {"REDSHIFT": [0.1, -1, 0.3], "MSZ": [5.0, 0, 10]}, {"m500": [3.5e14, 7e14]}),
    "whl": (
        VIZIER | {"zph": [0.4] * 3, "zsp": [0.3, np.nan, 0.6], "RL*": [50.0] * 3, "RL*500": [11.3] * 3},
        {"z": [0.3], "m500": [0.585e14 * 0.7]},
    ),
    "whl2024": (
        VIZIER | {"zCl": [0.3, 0.31, 0.32], "f_zCl": [1, 0, 1], "M500": [2, 2, 0.3]},
        {"z": [0.3], "m500": [1.4e14]},
    ),
    "flender": (
        PLACES | {"REDSHIFT": [0.1, 0.5, 0.5], "VLOS": [110.0, -300, 0], "M200": [2e14 / 0.71, 2e14 / 0.71, 1e13]},
        {"v_los": [100, -200], "m500": to_m500(np.full(2, 2e14), np.array([0.1, 0.5]), Cosmology(), "200c")},
    ),
    "cosmicflows": (
        {"latGroup": APEX["lat"], "longGroup": APEX["long"], "czGroupHelio": [3000.0], "muGroup": [33.0]},
        {"ra": [167.94], "z": [3374 / C_KMS], "muGroup": [33]},
    ),
}
GALAXIES = {
    "generic": (PLACES | {"z": [0.1, 0.2, 0.3], "weight": [1.0, 2, 3]}, {"weight": [1, 2, 3]}),
    "boss": (BOSS, {"z": [0.3, 0.5], "weight": [6, 0.9]}),
    "lowz": (BOSS, {"z": [0.3], "weight": [6]}),
    "cmass": (BOSS, {"z": [0.5], "weight": [0.9]}),
    "desi": (PLACES | {"Z": [0.5] * 3, "WEIGHT_SYS": [9.0] * 3, "WEIGHT": [1.0, 2, 3]}, {"weight": [1, 2, 3]}),
    "2mrs": (APEX | {"czHelio": [3000.0], "czGroupHelio": [5000.0]}, {"dec": [-6.944], "z": [3374 / C_KMS]}),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def clusters(*words):
    settings = load("evaluate", words)
    return tables.clusters(settings.catalog, settings.cosmology, Cuts())


def box(*words):
    settings = load("evaluate", words)
    return tables.box(settings.data, settings.cosmology, Cuts())


def assert_holds(catalog, expected):
    for name, values in expected.items():
        assert catalog[name] == pytest.approx(values, rel=2e-3), name


def test_every_preset_is_built_here():
    for group, built in (("catalog", [*CATALOGS, "websky"]), ("galaxies", GALAXIES)):
        assert {file.stem for file in (bundled("conf") / group).glob("*.yaml")} == set(built)


@pytest.mark.parametrize("preset", CATALOGS)
def test_catalog_presets(preset):
    columns, expected = CATALOGS[preset]
    Table(columns).write("t.fits")
    catalog = clusters(f"catalog={preset}", "catalog.path=t.fits")
    assert_holds(catalog, expected)
    assert (catalog.provenance == TRUTH) == (preset == "flender")


def test_the_websky_preset(tmp_path):
    halo = np.array([0, 1000, 0, 5, 200, 7, 12, 0, 0, 0], "<f4")
    (tmp_path / "halos.pksc").write_bytes(np.array([1, 0, 0], "<i4").tobytes() + halo.tobytes())
    catalog = clusters("catalog=websky", "catalog.path=halos.pksc")
    m200m = 4 * np.pi / 3 * 2.775e11 * 0.31 * (0.68 * 12) ** 3
    assert catalog.v_los == pytest.approx([200]) and 0.5 < catalog.m500[0] / m200m < 0.6
    assert catalog.provenance == TRUTH
    assert catalog.cosmology == Cosmology(**load("evaluate", ["cosmology=websky"]).cosmology.given)


@pytest.mark.parametrize("preset", GALAXIES)
def test_galaxies_presets(preset):
    columns, expected = GALAXIES[preset]
    Table(columns).write("t.fits")
    options = load("evaluate", [f"galaxies={preset}"]).galaxies
    assert_holds(tables.galaxies("t.fits", options, None, Cuts()), expected)
    randoms = tables.randoms("t.fits", options, None, Cuts())
    assert (randoms.weight is not None) == (preset in ("generic", "desi"))


def test_a_fallback_stands_in_only_where_z_is_missing():
    Table(PLACES | {"zspec": [0.3, -1, np.nan], "zphot": [0.35, 0.4, 0.5]}).write("t.fits")
    assert clusters("catalog.path=t.fits").z.tolist() == [0.3]
    assert clusters("catalog.path=t.fits", "catalog.fallback_z=zphot").z.tolist() == [0.3, 0.4, 0.5]
    with pytest.raises(InputError, match="zphoto.*catalog.fallback_z"):
        clusters("catalog.path=t.fits", "catalog.fallback_z=zphoto")


def test_tables_of_one_file_and_the_velocity_factor(rng):
    positions = rng.uniform(0, 100, (300, 3))
    with h5py.File("t.h5", "w") as file:
        for name, rows in (("many", 300), ("few", 100)):
            sky = {"ra": 100 + positions[:rows, 0], "dec": np.zeros(rows), "z": np.full(rows, 0.5)}
            file.create_group(f"sky/{name}").update(sky)
            file.create_group(name).update({"pos": positions[:rows], "vel": np.full((rows, 3), 200.0)})

    words = ["data.path=t.h5", "data.clusters=t.h5", "data.box=100", "data.redshift=3", "data.table=many"]
    with pytest.raises(InputError, match="data.clusters_table="):
        box(*words)
    read = box(*words, "data.clusters_table=few", "data.velocity_factor=0.5")
    assert (len(read.tracers), len(read.clusters)) == (300, 100)
    assert {*read.tracers.velocities.flat, *read.clusters.velocities.flat} == {100}

    options = load("evaluate", ["galaxies.table=sky/few"]).galaxies
    assert len(tables.galaxies("t.h5", options, None, Cuts())) == 100
    with pytest.raises(InputError, match="galaxies.randoms_table="):
        tables.randoms("t.h5", options, None, Cuts())
    options = load("evaluate", ["galaxies.randoms_table=sky/many"]).galaxies
    assert len(tables.randoms("t.h5", options, None, Cuts())) == 300


def test_the_magneticum_preset(tmp_path, rng):
    points = Points(rng.uniform(0, 2688, (200, 3)), rng.normal(0, 300, (200, 3)), np.repeat([1e13, 1e14], 100))
    write_magneticum(tmp_path / "c.txt.gz", tmp_path / "g.txt.gz", Box(2688, 0.47, None, points, points))
    read = box("data=magneticum", "data.path=g.txt.gz", "data.clusters=c.txt.gz")
    np.testing.assert_allclose(read.clusters.positions, points.positions[100:], rtol=1e-6)
    np.testing.assert_allclose(read.tracers.velocities, points.velocities, rtol=1e-6)


def test_inspect_runs_the_reader_with_the_options(rng):
    Table(CATALOGS["psz2"][0]).write("t.fits")
    assert "would be refused: a typical m500 is 7.5" in inspect("t.fits", ["catalog.columns.m500=MSZ"])
    described = inspect("t.fits", ["catalog=psz2"])
    assert "m500 ← MSZ: 3.5e+14 to 7e+14 Msun/h" in described and "dropped: 1 rows (no redshift)" in described
    assert "would be refused: no column 'WEIGHT_SYSTOT'" in inspect("t.fits", ["galaxies=boss"])
    assert inspect("t.fits", ["galaxies=cmass", "galaxies.z_range=null", "galaxies.randoms=t.fits"]).endswith("be read")
    assert inspect("t.fits", ["catalog=psz2", "galaxies=boss", "catalog.path=t.fits", "stack.r_v=1"]) == described

    pd.DataFrame(rng.uniform(0, 100, (300, 3)), columns=list("xyz")).to_csv("b.csv")
    assert "periodic box" in inspect("b.csv") and "would be refused" in inspect("b.csv")
    assert "does not fit data.box=500" in inspect("b.csv", ["data.box=500", "data.redshift=0"])
    assert inspect("b.csv", ["data.box=100", "data.redshift=0"]).endswith("300 rows would be read")


def test_inspect_tells_maps_and_beams_from_tables(rng):
    ell = np.arange(3000)
    pd.DataFrame({"l": ell, "b": hp.gauss_beam(np.radians(10 / 60), 2999)}).to_csv("window.csv", index=False)
    assert "a beam of FWHM 10.0" in inspect("window.csv")
    hp.write_map("m.fits", rng.normal(0, 100, 12 * 16**2), coord="G")
    assert "would be refused" in inspect("m.fits")
    assert "would be read as 3,072 good" in inspect("m.fits", ["map.unit=uK"])


def test_real_files(shared):
    path = shared / "sims/flender_lightcone.csv"
    flender = clusters("catalog=flender", f"catalog.path={path}")
    for low in (0.1, 0.4, 0.7):
        assert flender.v_los[(flender.z > low) & (flender.z < low + 0.3)].std() == pytest.approx(290, rel=0.07)

    groups = clusters("catalog=cosmicflows", f"catalog.path={shared}/local/CF3_groups_half.dat")
    far = groups.select(groups.z * C_KMS > 4000)
    hubble = far.z * C_KMS / 10 ** (far["muGroup"] / 5 - 5)
    assert 70 < np.median(hubble) < 78

    options = load("evaluate", ["galaxies=2mrs"]).galaxies
    galaxies = tables.galaxies(str(shared / "local/2MRS_group_member_catalog.dat"), options, None, Cuts())
    first = [15 * (2 + 48 / 60 + 52.98 / 3600), 53 + 2 / 60 + 14.3 / 3600]  # as its 2MASS name spells it
    assert [galaxies.ra[0], galaxies.dec[0]] == pytest.approx(first, abs=1e-3) and len(galaxies) > 44_500
