"""Recognising the CMB in a map by the shape of its spectrum, whatever its amplitude, beam and mask."""

import healpy as hp
import numpy as np
from scipy.optimize import nnls

from ksznet.physics.constants import Array
from ksznet.sky.geometry import Geometry, healpix, rotate
from ksznet.sky.harmonics import analyse
from ksznet.sky.maps import Beam, SkyMap, pixel_window
from ksznet.sky.sampling import robust_rms, without_dipole

# ℓ(ℓ + 1) C_ℓ / 2π [µK²] of the CMB through its first two peaks, from CAMB for the default cosmology.
_CMB_POWER = {
    2: 1112,
    10: 844,
    30: 1080,
    60: 1690,
    100: 2819,
    150: 4582,
    190: 5674,
    220: 5965,
    260: 5473,
    330: 3198,
    370: 2148,
    410: 1774,
    470: 2211,
    540: 2667,
    680: 1822,
}

_NSIDE = 256  # of the coarse copy: it resolves the first peak and the trough after it
_BAND_EDGES = np.array([4, 10, 18, 30, 45, 65, 95, 128, 170, 215, 256, 320, 400, 512])
_FEWEST_MODES = 10  # in a band
_FEWEST_BANDS = 3  # one more than the fit has parameters
_GALAXY_DEG = 25  # the latitude below which the Galaxy may outshine the CMB
_CLIP = 4.0  # times the rms, which bounds what a bright source can add
_BEAMS_ARCMIN = np.array([0, 10, 15, 20, 25, 30, 40, 50, 60, 75, 90, 120, 150, 180, 240, 300])
_RIVAL_SLOPES = (1.5, 2, 3)  # n in C_ℓ ∝ ℓ⁻ⁿ; it is near 2 for the kSZ effect, and 3 for dust
_PEAK_REACHED = 170  # ℓ
_PEAK_FROM = 95  # ℓ; the rise and fall of the first peak identify the CMB by themselves
_SHARP_BEAM_ARCMIN = 20  # a wider beam hides the trough after that peak
_TOLERANCE = 0.12  # of a band's power, for the mask's leakage, foregrounds and a beam between those above
_WORST_CHI2 = 2.0  # for each band
_LEAST_GAIN = 16.0  # in χ², over white noise alone: 4σ


def cmb_powers(sky: SkyMap) -> Array:
    """Fit the map's spectrum with C_ℓ = A × C_ℓ(CMB) × b_ℓ² + N, for Gaussian beams up to 5° and white noise N.

    Every beam is tried, because a map may have been smoothed beyond the one that it states.

    Args:
        sky: A temperature map.

    Returns:
        A for each beam that fits, which is near 1 for the real sky in µK. It is empty if the shape is not the CMB's,
        and if the map is too small to tell.
    """
    geometry, values, sky_share = _coarse_copy(sky)
    ell = np.arange(geometry.lmax + 1)
    members = (ell >= _BAND_EDGES[:-1, None]) & (ell < _BAND_EDGES[1:, None])
    weights = members * (2 * ell + 1.0)
    n_modes = weights.sum(axis=1) * sky_share
    usable = n_modes >= _FEWEST_MODES
    if np.count_nonzero(usable) < _FEWEST_BANDS:
        return np.empty(0)
    averaging = weights[usable] / weights[usable].sum(axis=1, keepdims=True)

    measured = averaging @ hp.alm2cl(analyse(values, geometry, geometry.lmax)) / sky_share
    errors = measured * np.sqrt(2 / n_modes[usable] + _TOLERANCE**2)
    windows = np.array([Beam(fwhm)(ell) * pixel_window(ell, sky.geometry) for fwhm in _BEAMS_ARCMIN]) ** 2
    cmb = (windows * cmb_template(ell)) @ averaging.T
    band_starts = _BAND_EDGES[:-1][usable]
    # Where the first peak is out of reach, the CMB is itself a power law.
    slopes = _RIVAL_SLOPES if band_starts[-1] >= _PEAK_REACHED else ()
    rivals = [row for slope in slopes for row in (windows / np.maximum(ell, 1.0) ** slope) @ averaging.T]
    powers = _fitting_powers(measured, errors, cmb, rivals)

    if band_starts[-1] == _BAND_EDGES[-2]:  # dust may outshine the CMB at low ℓ, so the peak is also tried alone
        peak = band_starts >= _PEAK_FROM
        sharp = cmb[_BEAMS_ARCMIN <= _SHARP_BEAM_ARCMIN]
        powers += _fitting_powers(measured[peak], errors[peak], sharp[:, peak], [rival[peak] for rival in rivals])
    return np.array(powers)


def _fitting_powers(measured: Array, errors: Array, spectra: Array, rivals: list[Array]) -> list[float]:
    """A for each of `spectra` that fits well, better than any of the `rivals`, and far better than noise alone."""
    _, noise_chi2 = _fit(measured, errors, np.ones(len(measured)))
    rival_chi2 = [_fit(measured, errors, rival)[1] for rival in rivals]
    highest_chi2 = min(_WORST_CHI2 * len(measured), noise_chi2 - _LEAST_GAIN, *rival_chi2)
    fits = [_fit(measured, errors, spectrum) for spectrum in spectra]
    return [power for power, chi2 in fits if chi2 < highest_chi2]


def _fit(measured: Array, errors: Array, spectrum: Array) -> tuple[float, float]:
    """A and χ² of the best fit of A × `spectrum` + N, where neither A nor N is negative."""
    design = np.column_stack([spectrum / errors, 1 / errors])
    scales = np.maximum(design.max(axis=0), np.finfo(float).tiny)  # a wide beam may leave nothing
    fit, residual = nnls(design / scales, measured / errors)
    with np.errstate(over="ignore"):
        return fit[0] / scales[0], residual**2


def cmb_template(ell: Array) -> Array:
    """The CMB's C_ℓ [µK²] up to ℓ = 680, to within 10%, without the seconds that CAMB takes."""
    power = np.interp(ell, list(_CMB_POWER), list(_CMB_POWER.values()))
    return 2 * np.pi * power / np.maximum(ell * (ell + 1), 1)


def _coarse_copy(sky: SkyMap) -> tuple[Geometry, Array, float]:
    """The map at the centres of coarse pixels, without its dipole and the Galaxy, and the share of the sky it keeps."""
    own_nside = sky.geometry.nside or max(1, int(hp.nside2resol(1) / sky.geometry.resolution))
    geometry = healpix(min(own_nside, _NSIDE), sky.geometry.frame)
    directions = geometry.directions(np.arange(geometry.n_pixels))
    source = sky.geometry.pixels(directions)
    kept = source >= 0 if sky.good is None else (source >= 0) & sky.good[source]
    off_plane = np.abs(rotate(directions, geometry.frame, "galactic")[:, 2]) > np.sin(np.radians(_GALAXY_DEG))
    if np.count_nonzero(kept & off_plane) > np.count_nonzero(kept) / 3:  # else there is little but the plane to use
        kept &= off_plane
    values = np.zeros(geometry.n_pixels)
    if kept.any():
        residual = without_dipole(directions[kept], sky.values[source[kept]])
        limit = _CLIP * robust_rms(residual)
        values[kept] = np.clip(residual, -limit, limit)
    return geometry, values, float(kept.mean()) if values.any() else 0.0
