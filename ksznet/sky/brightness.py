"""Finding a wrong unit: a map that has the CMB's spectrum, but is 10³ or 10⁶ times too faint or too bright.

The rms of a sample of pixels clears nearly every map at once. The rest have their spectrum measured on a coarse copy,
so the cost does not grow with the map.
"""

import numpy as np

from ksznet.errors import InputError
from ksznet.physics.constants import Array
from ksznet.sky.cmb_fit import cmb_powers
from ksznet.sky.maps import SkyMap
from ksznet.sky.sampling import robust_rms, sample_pixels, without_dipole

# No CMB in a wrong unit has an rms in this range, even with the dipole, which adds 2500 µK.
_ORDINARY_RMS_UK = (5.0, 1e4)
_HIGHEST_RMS_UK = 5e4  # above that of the dust at 545 GHz
_LOWEST_RMS_UK = 1e-3  # of a signal that fills the sky; the kSZ effect's is about 1 µK
_LOWEST_PEAK_UK = 0.005  # below the kSZ signal of one cluster, even when a pixel of 2° dilutes it
_CMB_RMS_UK = (20.0, 600.0)  # from the CMB through a beam of 10°, to the CMB with noise five times as large
_SLIPS = {1e-3: "1000 times too faint", 1e3: "1000 times too bright"}  # a slip of 10⁶ shows in the rms alone
_POWER_RANGE = (0.5, 2.5)  # over the CMB's: a small patch may fall short, and dust adds to it
_WIDEST_TAILS = 8.0  # the 90th percentile of |T| over the rms: 1.6 for a Gaussian, and far more for painted clusters
_HIGHEST_PEAK = 1e4  # over the rms: above the Galactic centre, and below a cluster amid a simulation's rounding errors
_MOST_ZEROS = 0.1  # of a signal that fills the sky
_RMS_PIXELS = 5000  # give an rms to 2%
_FEWEST_PIXELS = 300  # from which to judge an rms or a correlation
_SAME_SKY = 0.6  # the share of pixels in which two maps have the same sign, which a correlation of 0.3 gives
_BANDS_DIFFER = 200.0  # more than one band's rms exceeds another's, and less than a slip of 1000 leaves of it


def check_brightness(sky: SkyMap, read_in: str, remedy: str) -> None:
    """Refuse a temperature map whose values show that the unit it was `read_in` is wrong."""
    if sky.unit == "uK" and (fault := _fault(sky)):
        raise InputError(f"read in {read_in}, {fault}; {remedy}")


def check_same_unit(sky: SkyMap, like: SkyMap, remedy: str) -> None:
    """Refuse a half map or another band that shows the sky of `like`, on the same pixels, in another unit."""
    if sky.unit != like.unit:
        raise InputError(f"it is in {sky.unit} and the main map in {like.unit}; give maps of one kind")
    pixels = sample_pixels(like)
    pixels = pixels[(sky.values[pixels] != 0) & (like.values[pixels] != 0)]
    if len(pixels) < _FEWEST_PIXELS:
        return
    own = sky.values[pixels] - np.median(sky.values[pixels])
    main = like.values[pixels] - np.median(like.values[pixels])
    agreement = np.mean(np.sign(own) == np.sign(main))  # ½ for unrelated maps
    own_rms = robust_rms(own)
    main_rms = robust_rms(main)
    if agreement > _SAME_SKY and max(own_rms, main_rms) > _BANDS_DIFFER * min(own_rms, main_rms) > 0:
        raise InputError(f"it shows the main map's sky, but {own_rms / main_rms:.1g} times as bright; {remedy}")


def _fault(sky: SkyMap) -> str | None:
    pixels = sample_pixels(sky)
    pixels = pixels[:: len(pixels) // _RMS_PIXELS + 1]
    sample = sky.values[pixels]
    if not sample.any():
        return None
    rms = robust_rms(sample[sample != 0])
    if _ORDINARY_RMS_UK[0] < rms < _ORDINARY_RMS_UK[1]:
        return None
    impossible = f"its pixels scatter by {rms:.2g} µK, as no microwave sky does"
    is_nearly_zero = np.abs(sample).max() < _LOWEST_PEAK_UK and _stays_within(sky, sample, _LOWEST_PEAK_UK)
    if rms > _HIGHEST_RMS_UK or is_nearly_zero:
        return impossible
    if not _fills_the_sky(sample):
        return None

    rms = robust_rms(without_dipole(sky.geometry.directions(pixels), sample))
    if rms < _LOWEST_RMS_UK and _stays_within(sky, sample, _HIGHEST_PEAK * rms):
        return impossible
    for slip, verdict in _SLIPS.items():
        if _CMB_RMS_UK[0] < rms / slip < _CMB_RMS_UK[1]:
            powers = cmb_powers(sky) / slip**2
            if np.any((powers > _POWER_RANGE[0]) & (powers < _POWER_RANGE[1])):
                return f"its spectrum has the CMB's shape, but it is {verdict}"
    return None


def _stays_within(sky: SkyMap, sample: Array, span: float) -> bool:
    """Whether the map's values span less than `span`. The sample usually spares the pass over all of them."""
    return bool(np.ptp(sample) < span and np.ptp(sky.values) < span)


def _fills_the_sky(sample: Array) -> bool:
    """Whether the signal is everywhere, as the CMB and noise are, and not in spots, as a simulation's clusters are."""
    tail = np.quantile(np.abs(sample - np.median(sample)), 0.9)
    return bool(np.mean(sample == 0) < _MOST_ZEROS and tail < _WIDEST_TAILS * robust_rms(sample))
