import healpy as hp
import numpy as np
import pytest
from astropy import units
from hypothesis import given
from hypothesis import strategies as st
from pixell import enmap

import ksznet
from ksznet import InputError, SkyMap, as_sky_map, healpix
from ksznet.catalog import unit_vectors
from ksznet.sky.convert import map_unit
from ksznet.sky.geometry import car
from ksznet.sky.images import from_image, to_image


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("nest", [False, True])
def test_a_healpy_array_gives_what_its_file_gives(tmp_path, rng, dtype, nest):
    values = rng.normal(0, 100, 12 * 8**2)
    values[5:9] = hp.UNSEEN
    path = tmp_path / "m.fits"
    hp.write_map(path, values, nest=nest, coord="G", column_units="uK", dtype=dtype)
    expected = ksznet.read_map(path)
    held = hp.read_map(path)
    before = held.copy()
    skies = [
        SkyMap(healpix(8, "galactic"), held),
        SkyMap(healpix(8, "galactic"), np.ma.array(np.where(held < -1e20, 1, held), mask=held < -1e20)),
        as_sky_map(hp.ma(held), frame="galactic"),
        as_sky_map(hp.reorder(held, r2n=True) * 1e-6, frame="galactic", unit="K_CMB", ordering="nested"),
        as_sky_map(held / 1000 * units.mK, frame="galactic"),
        as_sky_map(expected.to_healpy(nested=True), frame="galactic", ordering="nested"),
    ]
    for sky in skies:
        assert sky.values.dtype == np.float32 and sky.geometry.same_as(expected.geometry)
        np.testing.assert_allclose(sky.values, expected.values, rtol=1e-6)
        np.testing.assert_array_equal(sky.good, expected.good)
    np.testing.assert_array_equal(held, before)
    np.testing.assert_array_equal(expected.to_healpy(), held.astype(np.float32))


def test_an_enmap_comes_back_as_it_went_in(rng):
    shape, wcs = enmap.geometry(np.radians([[-12, 8], [3, -9]]), res=np.radians(0.5), proj="car")
    image = enmap.enmap(rng.normal(0, 50, (3, *shape)).astype(np.float32), wcs)
    image[0, 2, 3] = np.nan
    sky = as_sky_map(image, beam=1.4)
    dec, ra = np.degrees(image.posmap()).reshape(2, -1)
    pixels = sky.geometry.pixels(unit_vectors(ra, dec))
    np.testing.assert_array_equal(sky.values[pixels], np.nan_to_num(image[0]).ravel())
    back = sky.to_enmap()
    np.testing.assert_array_equal(back, image[0])
    np.testing.assert_allclose(back.posmap(), image.posmap(), atol=1e-12)


@given(st.integers(2, 36), st.integers(2, 72), st.floats(-360, 360), st.sampled_from(["galactic", "ecliptic", "fk4"]))
def test_any_car_geometry_survives_its_header(rows, columns, left, frame):
    geometry = car((rows, columns), 5.0, 87.5, left, frame)
    values = np.arange(geometry.n_pixels)
    found, image = from_image(*to_image(geometry, values))
    assert found.same_as(geometry) and np.array_equal(image.ravel(), values)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: as_sky_map(np.ones(48)), "states no frame"),
        (lambda: as_sky_map(np.ones(50), frame="galactic"), "no HEALPix map"),
        (lambda: as_sky_map("map.fits"), "read_map"),
        (lambda: SkyMap(healpix(4), np.ones(48)), "192 pixels"),
        (lambda: SkyMap(healpix(2), np.ones(48)).to_enmap(), "to_healpy"),
        (lambda: as_sky_map(SkyMap(healpix(2), np.linspace(-1e-4, 1e-4, 48))), "no microwave sky"),
    ],
)
def test_refusals(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def test_spellings_of_units():
    spellings = {
        "Kcmb": "K",
        "mK, thermodynamic": "mK",
        "µK_CMB": "uK",
        "10^-6 K": "uK",
        "microkelvin": "uK",
        " ": None,
    }
    assert {text: map_unit(text) for text in spellings} == spellings
    for text in ("K_RJ", "10^6 K", "1e-6 y", "uK^2"):
        with pytest.raises(InputError, match="not a CMB temperature"):
            map_unit(text)
