"""What each probe does to a map, against its own window and against other code."""

import numpy as np
import pytest
from pixell import enmap
from scipy.ndimage import map_coordinates

import ksznet
from ksznet.analysis.stacking.probes import InterpolatedApertures
from ksznet.physics.constants import ARCMIN
from ksznet.sky.device import CPU

GEOMETRY = ksznet.equatorial_band(0.35, 0.5, 100)
SIGMA = 0.75  # arcmin


@pytest.fixture(scope="module")
def spots():
    """Gaussians of unit flux, each at a random place in its pixel."""
    rng = np.random.default_rng(3)
    ra = np.arange(0.5, 99.6, 0.5) + rng.uniform(0, 0.01, 199)
    dec = rng.uniform(-0.01, 0.01, 199)
    columns = np.degrees(GEOMETRY.phi0[0]) + np.arange(GEOMETRY.length[0]) / 120
    nearest = np.abs(columns[:, None] - ra).argmin(1)
    rows = 90 - np.degrees(GEOMETRY.theta)[:, None]
    distances = 60 * np.hypot(columns - ra[nearest], rows - dec[nearest])
    values = np.exp(-0.5 * (distances / SIGMA) ** 2) / (2 * np.pi * SIGMA**2)
    return ksznet.Catalog(ra, dec, np.ones(199)), ksznet.SkyMap(GEOMETRY, values.ravel())


def measured(probe, catalog, sky):
    return probe.measure(sky, [sky.values], catalog, CPU).values[0]


@pytest.mark.parametrize("probe", [ksznet.Profile((0, 1, 2), "arcmin"), ksznet.Apertures(), InterpolatedApertures()])
def test_the_window_gives_what_is_measured(spots, probe):
    ell = np.linspace(0, 8, 2000)  # per arcmin
    source = np.exp(-0.5 * (ell * SIGMA) ** 2) * probe.blur(ell, 0.5)
    expected = np.trapezoid(probe.window(ell) * source * ell / (2 * np.pi), ell)
    assert measured(probe, *spots).mean(0) == pytest.approx(expected, rel=0.015)


def test_interpolated_apertures_follow_thumbstacks_method(spots):
    """Equal-area stamps from pixell, interpolated by SciPy. There, rounding decides for cells that lie on a circle."""
    catalog, sky = spots
    catalog = catalog.select(slice(10))
    image = sky.to_enmap()
    corner = 69 / 2 * 0.25 * ARCMIN
    offsets = enmap.posmap(*enmap.geometry([[-corner] * 2, [corner] * 2], res=0.25 * ARCMIN, proj="cea"))
    distances = np.hypot(*offsets) / ARCMIN
    expected = []
    for centre in np.radians([catalog.dec, catalog.ra]).T:
        stamp = map_coordinates(image, image.sky2pix(offsets + centre[:, None, None]), order=1)
        discs = [distances <= radius for radius in InterpolatedApertures().radii]
        rings = [distances <= radius * 2**0.5 for radius in InterpolatedApertures().radii]
        expected.append(
            [d.sum() / 16 * (stamp[d].mean() - stamp[r & ~d].mean()) for d, r in zip(discs, rings, strict=True)]
        )
    assert measured(InterpolatedApertures(), catalog, sky) == pytest.approx(np.array(expected), rel=0.02)


def test_a_masked_pixel_counts_against_an_interpolated_aperture(spots):
    catalog, sky = spots
    good = np.ones(GEOMETRY.n_pixels, bool)
    good[GEOMETRY.pixels(catalog.directions[:1]) + 16] = False  # 8′ from the first, in its widest ring
    annuli = InterpolatedApertures().measure(sky.masked(good), [sky.values], catalog.select(slice(2)), CPU).annuli
    assert annuli.masked[0] > 0 == annuli.masked[1]
