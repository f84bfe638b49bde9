import tracemalloc
import warnings

import healpy as hp
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from pixell import enmap

from ksznet.catalog import Catalog, unit_vectors
from ksznet.errors import InputError
from ksznet.io.beams import read_beam
from ksznet.io.describe_maps import describe_beam, describe_map
from ksznet.io.maps import MapFile, read_completeness, read_depth, read_map, read_mask, write_map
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


def write_table(path, columns, **cards):
    hdu = fits.BinTableHDU.from_columns(columns)
    hdu.header.update({"ORDERING": "RING", "COORDSYS": "C", "NSIDE": 16} | cards)
    hdu.writeto(path)
    return path


def test_an_nside_that_is_no_power_of_2(tmp_path, rng):
    values = rng.normal(0, 100, 12 * 12**2).astype(np.float32)
    hp.write_map(tmp_path / "m.fits", values, coord="C", column_units="uK", fits_IDL=False)
    sky = read_map(tmp_path / "m.fits")
    pixels = np.arange(len(values))
    np.testing.assert_array_equal(sky.values, values)
    np.testing.assert_allclose(sky.geometry.directions(pixels).T, hp.pix2vec(12, pixels), atol=1e-12)

    hp.write_map(tmp_path / "mask.fits", pixels != 700, coord="C", dtype=np.uint8, fits_IDL=False)
    hole = hp.pix2vec(12, 700)
    assert list(np.flatnonzero(~read_mask(tmp_path / "mask.fits", healpix(4)))) == [hp.vec2pix(4, *hole)]
    completeness = read_completeness(tmp_path / "mask.fits")
    assert hp.isnsideok(hp.get_nside(completeness), nest=True)
    assert 1 - completeness.mean() == pytest.approx(1 / len(values), rel=0.03)

    fits.setval(tmp_path / "m.fits", "ORDERING", value="NESTED", ext=1)
    with pytest.raises(InputError, match="nside 12 cannot be NESTED"):
        read_map(tmp_path / "m.fits")


@pytest.mark.parametrize(
    ("missing", "step", "column"),
    [
        (hp.UNSEEN * 1e-6, 1e6, {"format": "E", "unit": "K"}),
        (hp.UNSEEN * 1e12, 1, {"format": "D", "unit": "uK"}),
        (-9999, 1, {"format": "E", "unit": "uK"}),
        (7777, 1, {"format": "J", "unit": "uK", "null": 7777}),
        (-32767, 0.25, {"format": "I", "unit": "uK", "null": -32767}),
    ],
)
def test_each_way_to_mark_a_missing_pixel(tmp_path, values, missing, step, column):
    whole = np.rint(values).astype(float)
    stored = whole / step
    stored[:20] = missing
    path = write_table(tmp_path / "m.fits", [fits.Column("T", array=stored, **column)])
    if step < 1:
        fits.setval(path, "TSCAL1", value=step, ext=1)
    sky = read_map(path)
    assert list(np.flatnonzero(~sky.good)) == list(range(20))
    np.testing.assert_allclose(sky.values[20:], whole[20:], rtol=1e-6)


@pytest.mark.parametrize(
    ("names", "cards"),
    [
        (("N", "T"), {"OBJECT": "PARTIAL"}),
        (("T", "PIXEL"), {}),
        (("T",), {"OBJECT": "PARTIAL", "INDXSCHM": "IMPLICIT", "FIRSTPIX": 100, "LASTPIX": 291}),
    ],
)
def test_partial_maps_of_a_length_that_could_be_whole(tmp_path, values, names, cards):
    pixels = np.arange(100, 292)
    columns = [
        fits.Column("T", "E", "uK", array=values[pixels]) if name == "T" else fits.Column(name, "J", array=pixels)
        for name in names
    ]
    sky = read_map(write_table(tmp_path / "m.fits", columns, **cards))
    np.testing.assert_array_equal(np.flatnonzero(sky.good), pixels)
    np.testing.assert_array_equal(sky.values[pixels], values[pixels])


@pytest.mark.parametrize(
    ("cards", "frame"),
    [({"COORDSYS": "E"}, "barycentricmeanecliptic"), ({"EQUINOX": 1950.0}, "fk4"), ({"COORDSYS": "G"}, "galactic")],
)
def test_objects_are_found_in_every_frame(tmp_path, values, rng, cards, frame):
    sky = read_map(write_table(tmp_path / "m.fits", [fits.Column("T", "E", "uK", array=values)], **cards))
    catalog = Catalog(rng.uniform(0, 360, 20), rng.uniform(-80, 80, 20), np.full(20, 0.1))
    expected = SkyCoord(catalog.ra, catalog.dec, unit="deg").transform_to(frame).cartesian.xyz.value.T
    np.testing.assert_allclose(sky.geometry.locate(catalog), expected, atol=2e-6)


@pytest.mark.parametrize("name", ["m.npy", "m.npz", "m.fits"])
def test_a_bare_array_needs_its_options(tmp_path, values, name):
    path = tmp_path / name
    save = {".npy": np.save, ".npz": np.savez, ".fits": fits.writeto}[path.suffix]
    save(path, hp.reorder(np.array([0 * values, values]), r2n=True).astype(">f8"))
    with pytest.raises(InputError, match="states no ordering; give ordering="):
        read_map(path)
    sky = read_map(path, field=1, ordering="nested", frame="galactic", unit="uK", beam=5)
    np.testing.assert_array_equal(sky.values, values)
    assert sky.beam.fwhm_arcmin == 5


CAR = {"CTYPE1": "RA---CAR", "CTYPE2": "DEC--CAR", "CRPIX1": 10.5, "CRPIX2": -40, "CRVAL1": 1.0, "BUNIT": "uK"}
STEPS = {"CDELT1": -0.25, "CDELT2": 0.25}


def assert_is_placed_as_astropy_says(sky, image, header):
    rows, columns = np.indices(image.shape).reshape(2, -1)
    where = WCS(fits.Header(header)).pixel_to_world(columns, rows).icrs
    directions = sky.geometry.locate(Catalog(where.ra.deg, where.dec.deg, np.ones(len(rows))))
    pixels = sky.geometry.pixels(directions)
    np.testing.assert_array_equal(sky.values[pixels], image.ravel())
    np.testing.assert_allclose(sky.geometry.directions(pixels), directions, atol=2e-6)


@pytest.mark.parametrize(
    "cards",
    [
        STEPS | {"CD1_1": -0.25, "CD2_2": 0.25},
        {"CD1_1": 0.25, "CD2_2": -0.25},
        {"CDELT1": 0.5, "CDELT2": 0.5, "PC1_1": -0.5, "PC2_2": 0.5},
        {"CDELT1": -0.008333333, "CDELT2": 0.008333333},
        {"CDELT1": -0.07, "CDELT2": 0.07},
        {"CDELT1": -15, "CDELT2": 15, "CUNIT1": "arcmin", "CUNIT2": "arcmin"},
        STEPS | {"CROTA2": 90.0},
        STEPS | {"CTYPE1": "DEC--CAR", "CTYPE2": "RA---CAR", "CRVAL1": 0.0, "CRVAL2": 200.0},
        STEPS | {"CTYPE1": "GLON-CAR", "CTYPE2": "GLAT-CAR"},
        STEPS | {"RADESYS": "FK4", "EQUINOX": 1950.0},
    ],
)
def test_image_headers(tmp_path, values, cards):
    image = values[:600].reshape(20, 30)
    fits.writeto(tmp_path / "m.fits", image, fits.Header(CAR | cards))
    assert_is_placed_as_astropy_says(read_map(tmp_path / "m.fits"), image, CAR | cards)


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        ({"CROTA2": 10.0}, "it is rotated"),
        ({"CRVAL2": 30.0}, "off the equator"),
        ({"CDELT2": 0.3}, "not squares"),
        ({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN"}, "projection, TAN, is not supported"),
        ({"CTYPE1": "RA---XYZ", "CTYPE2": "DEC--XYZ"}, "not supported"),
        ({"RADESYS": "FK5", "EQUINOX": 1975.0}, "frame .* is not supported"),
    ],
)
def test_an_image_that_is_not_made_of_rings_is_refused_for_that(tmp_path, values, cards, cause):
    fits.writeto(tmp_path / "m.fits", values[:600].reshape(20, 30), fits.Header(CAR | STEPS | cards))
    with pytest.raises(InputError, match=cause) as refusal:
        read_map(tmp_path / "m.fits")
    assert "truncated" not in str(refusal.value)
    assert describe_map(MapFile(tmp_path / "m.fits"))[-1].startswith("it would be refused")


@pytest.mark.parametrize("kind", [fits.PrimaryHDU, fits.ImageHDU, fits.CompImageHDU])
@pytest.mark.parametrize("name", ["m.fits", "m.fits.gz"])
def test_a_plane_of_scaled_integers_wherever_it_is_stored(tmp_path, values, kind, name):
    cube = np.rint(values[:1800].reshape(3, 20, 30) * 4).astype(np.int16)
    cube[1, 0, 0] = 32000
    hdu = kind(cube, fits.Header(CAR | STEPS))
    hdu.header.update(BSCALE=0.25, BZERO=10.0, BLANK=32000)
    fits.HDUList([hdu] if kind is fits.PrimaryHDU else [fits.PrimaryHDU(), hdu]).writeto(tmp_path / name)
    sky = read_map(tmp_path / name, field=1)
    assert np.count_nonzero(~sky.good) == 1
    assert_is_placed_as_astropy_says(sky, np.where(cube[1] == 32000, 0, cube[1] / 4 + 10), CAR | STEPS)


def test_a_whole_sky_image_with_its_poles(tmp_path, rng):
    shape, wcs = enmap.fullsky_geometry(res=np.radians(5), variant="CC")
    image = enmap.enmap(rng.normal(0, 50, shape).astype(np.float32), wcs)
    enmap.write_map(str(tmp_path / "m.fits"), image)
    sky = read_map(tmp_path / "m.fits", unit="uK")
    assert not sky.geometry.is_patch and sky.geometry.area @ sky.geometry.length == pytest.approx(4 * np.pi)
    dec, ra = np.degrees(image[1:-1].posmap()).reshape(2, -1)
    np.testing.assert_array_equal(sky.values[sky.geometry.pixels(unit_vectors(ra, dec))], image[1:-1].ravel())


def test_only_one_plane_of_a_cube_enters_the_memory(tmp_path, rng):
    cube = rng.normal(0, 100, (3, 1000, 2000)).astype(np.float32)
    fits.writeto(tmp_path / "m.fits", cube, fits.Header(CAR | {"CDELT1": -0.01, "CDELT2": 0.01}))
    tracemalloc.start()
    read_map(tmp_path / "m.fits")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * cube[0].nbytes


def test_unrelated_maps_in_one_file_need_a_choice(tmp_path, values):
    images = values[:1200].reshape(2, 20, 30)
    hdus = [fits.ImageHDU(images[i], fits.Header(CAR | STEPS), name) for i, name in enumerate(("WHT", "SCI"))]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "m.fits")
    with pytest.raises(InputError, match=r"several maps \(0 WHT, 1 SCI\); choose one with map.field="):
        read_map(MapFile(tmp_path / "m.fits"))
    for field in ("sci", 1):
        assert_is_placed_as_astropy_says(read_map(tmp_path / "m.fits", field=field), images[1], CAR | STEPS)


def test_files_of_other_kinds_are_called_what_they_are(tmp_path):
    (tmp_path / "m.csv").write_text("ra,dec,z\n" + "1,2,3\n" * 1000)
    Table({"ra": np.ones(7), "dec": np.ones(7)}).write(tmp_path / "c.fits")
    for name, cause in (("m.csv", "maps are read from FITS"), ("c.fits", "is it a catalogue")):
        with pytest.raises(InputError, match=cause):
            read_map(tmp_path / name)
        assert describe_map(MapFile(tmp_path / name)) is None and describe_beam(tmp_path / name) is None


def test_a_depth_map_is_an_inverse_variance(tmp_path, values):
    variance = 1 + values**2
    columns = [fits.Column("I_STOKES", "E", array=values), fits.Column("II_COV", "E", array=variance)]
    path = write_table(tmp_path / "m.fits", columns)
    np.testing.assert_allclose(read_depth(MapFile(path, "II_COV"), healpix(16)), 1 / variance, rtol=1e-6)
    with pytest.raises(InputError, match="positive or 0.*map.ivar_field"):
        read_depth(MapFile(path, option="map.ivar_"), healpix(16))


@pytest.mark.parametrize(("unit", "factor"), [("K_CMB", 1e-6), ("uK", 1), ("y", 1e-8)])
def test_what_is_written_opens_without_a_warning(tmp_path, values, unit, factor):
    band = equatorial_band(4, 30.0, 96)
    write_map(tmp_path / "h.fits", healpix(16, "galactic"), {"T": values * factor}, unit, nested=True)
    write_map(tmp_path / "c.fits", band, {"T": values * factor}, unit)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        np.testing.assert_array_equal(hp.read_map(tmp_path / "h.fits"), values * factor)
        Table.read(tmp_path / "h.fits")
        WCS(fits.getheader(tmp_path / "c.fits"))
    for name in ("h.fits", "c.fits"):
        np.testing.assert_allclose(read_map(tmp_path / name).values, values * (factor if unit == "y" else 1), rtol=1e-6)
    assert read_map(tmp_path / "c.fits").geometry.same_as(band)


def test_a_description_ends_with_the_verdict(tmp_path, values):
    hp.write_map(tmp_path / "m.fits", values, coord="G")
    assert "refused: its header states no unit; give map.unit" in describe_map(MapFile(tmp_path / "m.fits"))[-1]
    assert "3,072 good galactic pixels" in describe_map(MapFile(tmp_path / "m.fits", unit="uK"))[-1]
    hp.write_map(tmp_path / "mask.fits", values > 0, dtype=np.uint8)
    assert (
        "refused: its header states no frame; give map.mask_frame" in describe_map(MapFile(tmp_path / "mask.fits"))[-1]
    )
