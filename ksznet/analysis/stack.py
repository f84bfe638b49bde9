"""The velocity-weighted stack of a catalogue on a map, with its covariance."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from ksznet.analysis.probes import Probe, Profile
from ksznet.catalog import Catalog, Cuts
from ksznet.errors import InputError
from ksznet.physics.constants import ARCMIN, Array
from ksznet.sky.cutouts import cutouts
from ksznet.sky.filters import HighPass, MapFilter
from ksznet.sky.footprint import regions
from ksznet.sky.maps import SkyMap
from ksznet.sky.measure import CPU
from ksznet.stats.significance import SPARE_SAMPLES, Significance, significance
from ksznet.stats.stacking import Stacker, effective_samples

_REGION = 120 * ARCMIN  # the least size of a resampled region: neighbours closer than this share CMB and velocity


@dataclass(frozen=True)
class StackSettings:
    """`weights` is "smooth" (a fitted model of each object's variance), "paper" (its measured variance) or "uniform".

    An object goes if more than `max_masked` of its disc is masked.
    """

    probe: Probe = field(default_factory=Profile)
    high_pass: HighPass | None = field(default_factory=HighPass)
    weights: str = "smooth"
    max_masked: float = 0.2
    bootstraps: int = 1000


@dataclass(frozen=True)
class StackedProfile:
    """A profile, and its covariance from resampling what amounts to `n_samples` independent sky regions."""

    values: Array
    covariance: Array
    n_samples: float

    @property
    def errors(self) -> Array:
        return np.sqrt(np.diag(self.covariance))

    def significance(self, template: Array | None = None) -> Significance:
        return significance(self.values, self.covariance, template, self.n_samples)


@dataclass(frozen=True)
class Stack:
    """A catalogue measured on a filtered map. Any other sky can go through the same filter, bins and weights."""

    catalog: Catalog
    settings: StackSettings
    filter: MapFilter
    filtered: Array
    temperatures: Array
    weights: Array
    depth: Array | None = None  # the mean inverse variance around each object
    device: torch.device = CPU

    @classmethod
    def build(
        cls,
        catalog: Catalog,
        sky: SkyMap,
        settings: StackSettings = StackSettings(),
        depth: Array | None = None,
        cuts: Cuts | None = None,
        device: torch.device = CPU,
    ) -> "Stack":
        """Filter `sky` and measure it around each object. `depth` is an inverse-variance map on the same pixels."""
        cls.check_velocities(catalog)
        map_filter = MapFilter(SkyMap.blank(sky.geometry, sky.beam, sky.good), settings.high_pass)
        filtered = map_filter(sky.values)
        maps = [
            filtered,
            *([np.square(filtered)] if settings.weights == "paper" else []),
            *([] if depth is None else [depth]),
        ]
        measured = settings.probe.measure(sky, maps, catalog, device)
        keep = (measured.annuli.masked <= settings.max_masked) & np.isfinite(measured.values[0]).any(1)
        if not keep.any():
            raise InputError(
                "no object lies on the map's unmasked part; check map.frame, the masks and stack.max_masked, "
                "and that the catalogue overlaps the map"
            )
        (cuts or Cuts()).record("the catalogue", f"over {settings.max_masked:.0%} masked or off the map", keep)
        catalog, temperatures = catalog.select(keep), measured.values[0][keep]
        disc_means = measured.annuli.mean_between(0, len(settings.probe.edges) - 1)[:, keep, 0]

        weights, own_depth = catalog.weights, None if depth is None else disc_means[-1]
        if settings.weights == "paper":
            weights = weights / np.maximum(disc_means[1] - disc_means[0] ** 2, 1e-12)
        elif settings.weights == "smooth":
            weights = weights / smooth_variance(temperatures, settings.probe.scale(catalog), own_depth)
        return cls(catalog, settings, map_filter, filtered, temperatures, weights / weights.mean(), own_depth, device)

    @staticmethod
    def check_velocities(catalog: Catalog) -> None:
        if catalog.provenance.source == "map":
            raise InputError(
                "these velocities were derived from a CMB map, so stacking on them would turn noise into a detection; "
                "predict them from galaxies, or use ksznet pairwise"
            )
        if np.ptp(catalog.require("v_los")) == 0:
            raise InputError(
                "every object has the same v_los, so there is nothing to stack; check catalog.columns.v_los"
            )

    @property
    def sky(self) -> SkyMap:
        """The map's pixels, beam and mask. Its unfiltered values are not kept."""
        return self.filter.like

    @cached_property
    def stacker(self) -> Stacker:
        measured = np.isfinite(self.temperatures)
        if (fewest := measured.sum(0).min()) <= measured.shape[1] + SPARE_SAMPLES < len(measured):
            raise InputError(f"one bin holds a pixel of only {fewest} objects; widen stack.bins for this map's pixels")
        return Stacker(self.catalog.require("v_los"), self.weights[:, None] * measured, self.device)

    @cached_property
    def regions(self) -> Array:
        """Each object's sky region. Regions are resampled whole, because neighbours are not independent."""
        probe, n_bins = self.settings.probe, self.temperatures.shape[1]
        size = max(_REGION, 3 * probe.edges[-1] * float(np.median(probe.scale(self.catalog))))
        labels = regions(self.catalog, size, at_least=max(50, 5 * n_bins))
        if effective_samples(labels) <= n_bins + SPARE_SAMPLES:
            raise InputError(
                f"{len(self.catalog)} objects are too few for the covariance of {n_bins} bins; "
                "use more objects or fewer stack.bins"
            )
        return labels

    def select(self, rows: Array | slice) -> "Stack":
        """The stack of some of the objects."""
        arrays = {name: getattr(self, name) for name in ("temperatures", "weights", "depth")}
        chosen = {name: values[rows] for name, values in arrays.items() if values is not None}
        return replace(self, catalog=self.catalog.select(rows), **chosen)

    def measure(self, filtered: Array) -> Array:
        """Another sky, which has been through `filter`, measured like the data: (objects, bins)."""
        return self.settings.probe.measure(self.sky, [filtered], self.catalog, self.device).values[0]

    def profile(self, rng: np.random.Generator, temperatures: Array | None = None) -> StackedProfile:
        """The stacked profile of the data, or of other `temperatures`, with its bootstrap covariance."""
        temperatures = self.temperatures if temperatures is None else temperatures
        return resampled(self.stacker, temperatures, self.regions, self.settings.bootstraps, rng)

    def mean_profile(self, rng: np.random.Generator) -> StackedProfile:
        """The plain weighted mean, with no velocities: what all objects share, above all their thermal SZ."""
        stacker = Stacker(np.ones(len(self.catalog)), self.stacker.weights, self.device, centred=False)
        return resampled(stacker, self.temperatures, self.regions, self.settings.bootstraps, rng)

    def velocity_normalisation(self, r_v: float) -> Array:
        """The factor from Eq. 1 to ThumbStack's −(v_rms / r_v) Σ w v T / Σ w v², which is positive for gas."""
        velocities, weights = self.catalog.require("v_los"), self.stacker.weights
        offsets = velocities - velocities.mean()
        return -offsets.std() / r_v * (np.abs(offsets) @ weights) / (offsets**2 @ weights)

    def image(self, size: int = 21) -> Array:
        """The stack in two dimensions, out to the last bin's edge: rows run north and columns east."""
        probe, velocities = self.settings.probe, self.catalog.require("v_los")
        offsets = velocities - np.average(velocities, weights=self.weights)
        signed = torch.as_tensor(self.weights * offsets, dtype=torch.float32, device=self.device)
        step = probe.scale(self.catalog) * 2 * probe.edges[-1] / size
        sums, done = signed.new_zeros((2, size, size)), 0
        sky = self.sky.with_values(self.filtered)
        for images in cutouts(sky, sky.geometry.locate(self.catalog), step, size, self.device):
            weights = signed[done : done + len(images)]
            sums[0] += torch.tensordot(weights, images.nan_to_num(), 1)
            sums[1] += torch.tensordot(weights.abs(), images.isfinite().float(), 1)
            done += len(images)
        return (sums[0] / sums[1]).cpu().numpy()


def resampled(stacker: Stacker, values: Array, labels: Array, count: int, rng: np.random.Generator) -> StackedProfile:
    """The stack of `values`, with the covariance of `count` resamples of the regions in `labels`."""
    n_samples = effective_samples(labels)
    covariance = np.atleast_2d(np.cov(stacker.bootstrap(values, labels, count, rng), rowvar=False))
    return StackedProfile(stacker(values), covariance * n_samples / (n_samples - 1), min(n_samples, count))


def smooth_variance(temperatures: Array, *predictors: Array | None) -> Array:
    """Each object's variance as a power law in the `predictors`, such as its size and its depth.

    An object's own variance holds its signal, so weighting by that would bias the stack low.
    """
    variance = np.nanmean((temperatures - np.nanmean(temperatures, axis=0)) ** 2, axis=1)
    varying = [
        np.log(np.maximum(x, 1e-3 * x.mean())) for x in predictors if x is not None and np.ptp(x) > 1e-3 * x.mean()
    ]
    if not varying or len(variance) < 100 or not variance.any():
        return np.ones(len(variance))
    design = np.column_stack([np.ones(len(variance)), *varying])
    return np.exp(design @ np.linalg.lstsq(design, np.log(variance + 1e-3 * variance.mean()), rcond=None)[0])
