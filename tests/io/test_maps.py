import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from pixell import enmap

from ksznet.catalog import unit_vectors
from ksznet.errors import InputError
from ksznet.io.beams import read_beam
from ksznet.io.maps import MapFile, read_map, read_mask, write_map
from ksznet.sky.geometry import equatorial_band, healpix


@pytest.fixture
def values(rng):
    return rng.normal(0, 100, 12 * 16**2).astype(np.float32)


def test_nested_kelvin_with_missing_pixels(tmp_path, values):
    stored = values * np.float32(1e-6)
    stored[[3, 4]] = hp.UNSEEN, np.nan
    hp.write_map(
        tmp_path / "m.fits", hp.reorder(stored, r2n=True), nest=True, coord="G", column_units="K_CMB", dtype=np.float64
    )
    fits.setval(tmp_path / "m.fits", "ORDERING", value="nest", ext=1)  # healpy itself would take this for RING
    sky = read_map(MapFile(tmp_path / "m.fits"))
    assert sky.geometry.frame == "galactic" and list(np.flatnonzero(~sky.good)) == [3, 4]
    np.testing.assert_allclose(sky.values[5:], values[5:], rtol=1e-5)


def test_exact_zeros_in_a_real_sky_are_masked(tmp_path, values):
    values[:2500] = 0
    for scale, masked in ((1, 2500), (0.01, 0)):  # a faint map is a simulated signal, whose zeros are data
        write_map(tmp_path / "m.fits", healpix(16), {"T": values * scale}, "uK")
        good = read_map(MapFile(tmp_path / "m.fits")).good
        assert (0 if good is None else np.count_nonzero(~good)) == masked


def test_a_mask_of_another_nside_must_state_its_frame(tmp_path):
    hp.write_map(tmp_path / "mask.fits", np.ones(12 * 16**2))
    assert read_mask(MapFile(tmp_path / "mask.fits"), healpix(16)).all()
    with pytest.raises(InputError, match="states no frame"):
        read_mask(MapFile(tmp_path / "mask.fits"), healpix(32))


def test_a_file_of_several_masks_needs_a_field(tmp_path):
    write_map(tmp_path / "m.fits", healpix(4), {"GAL020": np.arange(192) < 40, "GAL060": np.arange(192) < 120})
    assert read_mask(MapFile(tmp_path / "m.fits", "gal060", option="map.mask_"), healpix(4)).sum() == 120
    with pytest.raises(InputError, match="several masks.*map.mask_field"):
        read_mask(MapFile(tmp_path / "m.fits", option="map.mask_"), healpix(4))


def test_partial_map(tmp_path, values):
    values[:2000] = hp.UNSEEN
    hp.write_map(tmp_path / "m.fits", values, partial=True, coord="C", column_units="uK")
    sky = read_map(MapFile(tmp_path / "m.fits"))
    assert not sky.good[:2000].any() and np.array_equal(sky.values[2000:], values[2000:])


@pytest.mark.parametrize(
    ("header", "scale", "options", "cause"),
    [
        ({}, 1, {"unit": "uK"}, "states no frame; give map.frame"),
        ({"coord": "G"}, 1, {}, "states no unit; give map.unit"),
        ({"coord": "G"}, 1e-6, {"unit": "uK"}, "no microwave sky"),
        ({"coord": "G"}, 1, {"unit": "K"}, "no microwave sky"),
        ({"coord": "G", "column_units": "MJy/sr"}, 1, {}, "not a CMB temperature"),
        ({"coord": "G", "column_units": "uK"}, 1, {"frame": "equatorial"}, "header says galactic"),
        ({"coord": "E", "column_units": "uK"}, 1, {}, "ecliptic"),
        ({"coord": "G", "column_units": "uK"}, 1, {"field": "Q"}, "no field Q"),
    ],
)
def test_nothing_is_guessed(tmp_path, values, header, scale, options, cause):
    hp.write_map(tmp_path / "m.fits", values * scale, **header)
    with pytest.raises(InputError, match=f"m.fits: .*{cause}"):
        read_map(MapFile(tmp_path / "m.fits", **options))


def test_a_truncated_map_is_named(tmp_path, values):
    write_map(path := tmp_path / "m.fits", healpix(16), {"T": values}, "uK")
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError, match="truncated"):
        read_map(MapFile(path))


@pytest.mark.parametrize("nside", [16, 64, 128])
def test_a_mask_of_another_nside_frame_and_ordering(tmp_path, nside):
    _, latitude = hp.pix2ang(nside, np.arange(12 * nside**2), nest=True, lonlat=True)
    hp.write_map(tmp_path / "mask.fits", np.abs(latitude) > 30, nest=True, coord="G", dtype=np.uint8)
    good = read_mask(MapFile(tmp_path / "mask.fits"), healpix(64))
    pole, centre = (hp.ang2pix(64, ra, dec, lonlat=True) for ra, dec in ((192.86, 27.13), (266.4, -28.9)))
    assert good[pole] and not good[centre] and good.mean() == pytest.approx(0.5, abs=0.03)


def test_car_maps_agree_with_pixell(tmp_path, rng):
    shape, wcs = enmap.geometry(np.radians([[-12, 8], [3, -9]]), res=np.radians(0.1), proj="car")
    image = enmap.enmap(rng.normal(0, 50, (3, *shape)).astype(np.float32), wcs)
    enmap.write_map(str(tmp_path / "act.fits"), image)
    sky = read_map(MapFile(tmp_path / "act.fits", unit="uK"))
    dec, ra = np.degrees(image.posmap()).reshape(2, -1)
    np.testing.assert_array_equal(sky.values[sky.geometry.pixels(unit_vectors(ra, dec))], image[0].ravel())

    band = equatorial_band(2, 6.0, 10)
    write_map(tmp_path / "ours.fits", band, {"T": np.arange(band.n_pixels)}, "uK")
    theirs = enmap.read_map(str(tmp_path / "ours.fits"))
    dec, ra = np.degrees(theirs.posmap()).reshape(2, -1)
    np.testing.assert_array_equal(band.pixels(unit_vectors(ra, dec)), theirs.ravel())


def test_beam_files(tmp_path):
    b_ell = hp.gauss_beam(np.radians(5 / 60), 4000)
    fits.BinTableHDU.from_columns([fits.Column("TEMPERATURE", "D", array=b_ell)]).writeto(tmp_path / "Bl.fits")
    np.savetxt(tmp_path / "beam.txt", np.column_stack([np.arange(4001), 7 * b_ell]))
    fits.BinTableHDU.from_columns([fits.Column("TT_2_TT", "D", array=b_ell**2)]).writeto(tmp_path / "Wl.fits")
    for name in ("Bl.fits", "Wl.fits", "beam.txt"):
        beam = read_beam(tmp_path / name)
        assert beam.fwhm_arcmin == pytest.approx(5, abs=0.01)
        np.testing.assert_allclose(beam(np.arange(6001)), hp.gauss_beam(np.radians(5 / 60), 6000), atol=1e-4)


def test_real_files(shared):
    maps = shared / "maps"
    assert read_beam(maps / "act_planck_dr5.01_s08s18_f150_daynight_beam.txt").fwhm_arcmin == pytest.approx(
        1.4, abs=0.25
    )
    sky = read_map(MapFile(maps / "wmap_band_iqumap_r9_7yr_W_v4_udgraded32_masked.fits", unit="mK", frame="galactic"))
    mask = read_mask(
        MapFile(maps / "wmap_temperature_analysis_mask_r9_7yr_v4_udgraded32.fits", option="map.mask_"), sky.geometry
    )
    assert np.array_equal(sky.good, mask) and 40 < sky.values[mask].std() < 80


@pytest.mark.parametrize(("stated", "given"), [(None, "y"), ("y", None), ("Compton-y", None), ("Y_COMPTON", "y")])
def test_a_compton_y_map_stays_unscaled(tmp_path, values, stated, given):
    hp.write_map(tmp_path / "y.fits", values * 1e-8, coord="G", column_units=stated)
    sky = read_map(MapFile(tmp_path / "y.fits", unit=given))
    assert sky.unit == "y"
    np.testing.assert_array_equal(sky.values, values * 1e-8)
    with pytest.raises(InputError, match="needs a temperature map"):
        sky.require_temperature("a kSZ stack")
