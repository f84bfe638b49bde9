"""The stack of a catalogue on a map, with its covariance: weighted by velocity, or else the plain mean."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from ksznet.analysis.screening import screen, with_masses
from ksznet.analysis.stacking.observation import as_depth
from ksznet.analysis.stacking.probes import Measurement, Profile
from ksznet.analysis.stacking.resampling import StackedProfile, resampled
from ksznet.analysis.stacking.settings import SAMPLES_PER_BIN, StackSettings
from ksznet.analysis.stacking.weights import measured_variance, smooth_variance
from ksznet.catalog import Catalog, Cuts
from ksznet.errors import InputError
from ksznet.io.catalogs import CatalogLike, as_catalog
from ksznet.physics.constants import ARCMIN, Array
from ksznet.sky.convert import MapLike, as_sky_map
from ksznet.sky.cutouts import cutouts
from ksznet.sky.device import CPU
from ksznet.sky.filters import MapFilter
from ksznet.sky.footprint import regions
from ksznet.sky.geometry import spherical_angles, walking_order
from ksznet.sky.maps import SkyMap
from ksznet.stats.outliers import beyond_chance
from ksznet.stats.significance import SPARE_SAMPLES
from ksznet.stats.stacking import Stacker, effective_samples

_REGION = 120 * ARCMIN  # the least size of a resampled region: neighbours closer than this share CMB and velocity
_REGION_ELL = np.pi / _REGION  # lower multipoles are shared between regions, so resampling misses their variance
_DISCS_PER_REGION = 3  # a region's width in disc radii, so that most discs lie within one region
_FEWEST_REGIONS = 50


@dataclass(frozen=True)
class Stack:
    """A catalogue measured on a filtered map. Any other sky can go through the same filter, bins and weights.

    Make one with `Stack.build`.

    Attributes:
        catalog: The objects that were kept.
        settings: How they were measured.
        filter: What the map went through.
        filtered: The map after that.
        temperatures: The probe's measurements, (objects, bins), with NaN where a bin has no good pixel.
        weights: Each object's weight, with a mean of 1.
        depth: The mean inverse variance around each object, if that is known.
        device: Where the work is done.
    """

    catalog: Catalog
    settings: StackSettings
    filter: MapFilter
    filtered: Array
    temperatures: Array
    weights: Array
    depth: Array | None = None
    device: torch.device = CPU

    @classmethod
    def build(
        cls,
        catalog: CatalogLike,
        sky: MapLike,
        settings: StackSettings = StackSettings(),
        depth: Array | None = None,
        cuts: Cuts | None = None,
        device: torch.device = CPU,
    ) -> Stack:
        """Filter a map and measure it around each object.

        Args:
            catalog: The objects, as a `Catalog`, a table or a file. Without `v_los`, the stack is their plain mean.
            sky: A `SkyMap` or a pixell enmap. On a Compton-y map, the stack is always the plain mean.
            settings: The bins, the filter and the weights.
            depth: An inverse-variance map on the same pixels, in any unit.
            cuts: The ledger that counts the objects that are dropped as masked or as outliers.
            device: Where the work is done.

        Returns:
            The stack of the objects that are left.
        """
        catalog = as_catalog(catalog)
        sky = as_sky_map(sky)
        cuts = cuts or Cuts()
        probe = settings.probe
        by_velocity = _uses_velocities(catalog, sky)
        if probe.unit == "theta500":
            catalog = with_masses(catalog, cuts)
        catalog = screen(catalog, cuts, velocities=by_velocity, masses=by_velocity or probe.unit == "theta500")
        if by_velocity:
            cls.check_velocities(catalog)
        probe.check(sky.geometry, catalog)
        probe.require_memory(len(catalog), n_maps=1 + (settings.weights == "paper") + (depth is not None))

        map_filter = settings.filter_for(sky)
        filtered = map_filter(sky.values)
        maps = {"filtered": filtered}
        if settings.weights == "paper":
            maps["squared"] = np.square(filtered)
        if depth is not None:
            maps["depth"] = as_depth(depth, like=sky)
        measured = probe.measure(sky, list(maps.values()), catalog, device)

        keep = _usable(measured, settings, cuts)
        catalog = catalog.select(keep)
        temperatures = measured.values[0][keep]
        whole_discs = measured.annuli.mean_between(0, len(probe.edges) - 1)
        disc_means = dict(zip(maps, whole_discs[:, keep, 0], strict=True))

        weights = catalog.weights
        if settings.weights == "paper":
            weights = weights / measured_variance(disc_means["filtered"], disc_means["squared"])
        elif settings.weights == "smooth":
            weights = weights / smooth_variance(temperatures, probe.scale(catalog), disc_means.get("depth"))
        return cls(
            catalog=catalog,
            settings=settings,
            filter=map_filter,
            filtered=filtered,
            temperatures=temperatures,
            weights=weights / weights.mean(),
            depth=disc_means.get("depth"),
            device=device,
        )

    @staticmethod
    def check_velocities(catalog: Catalog) -> None:
        """Refuse velocities that cannot weight a stack."""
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
        """The map's pixels, beam, mask and unit. Its unfiltered values are not kept."""
        return self.filter.like

    @property
    def is_plain(self) -> bool:
        """Whether this stack is the plain mean, for want of velocities or because the map is of Compton y."""
        return not _uses_velocities(self.catalog, self.sky)

    @cached_property
    def stacker(self) -> Stacker:
        """What turns an (objects, bins) matrix into a profile, with this stack's weights."""
        measured = np.isfinite(self.temperatures)
        n_objects, n_bins = measured.shape
        fewest = measured.sum(0).min()
        if fewest <= n_bins + SPARE_SAMPLES < n_objects:
            raise InputError(f"one bin holds a pixel of only {fewest} objects; widen stack.bins for this map's pixels")
        weights = self.weights[:, None] * measured
        if self.is_plain:
            return Stacker.plain(weights, self.device)
        return Stacker(self.catalog.require("v_los"), weights, self.device)

    @cached_property
    def regions(self) -> Array:
        """Each object's sky region. Regions are resampled whole, because neighbours are not independent."""
        probe = self.settings.probe
        n_bins = self.temperatures.shape[1]
        width = max(_REGION, _DISCS_PER_REGION * probe.edges[-1] * float(np.median(probe.scale(self.catalog))))
        labels = regions(self.catalog, width, at_least=max(_FEWEST_REGIONS, SAMPLES_PER_BIN * n_bins))
        if effective_samples(labels) <= n_bins + SPARE_SAMPLES:
            raise InputError(
                f"{len(self.catalog)} objects are too few for the covariance of {n_bins} bins; "
                "use more objects or fewer stack.bins"
            )
        return labels

    def select(self, rows: Array | slice) -> Stack:
        """The stack of some of the objects."""
        if isinstance(rows, slice) and rows == slice(None):
            return self  # with what it has already worked out
        return replace(
            self,
            catalog=self.catalog.select(rows),
            temperatures=self.temperatures[rows],
            weights=self.weights[rows],
            depth=None if self.depth is None else self.depth[rows],
        )

    def measure(self, filtered: Array) -> Array:
        """Another sky, which has been through `filter`, measured like the data: (objects, bins)."""
        return self.settings.probe.measure(self.sky, [filtered], self.catalog, self.device).values[0]

    def profile(self, rng: np.random.Generator, temperatures: Array | None = None) -> StackedProfile:
        """The stack, T(R) = Σ wᵢ uᵢ Tᵢ(R) / Σ wᵢ |uᵢ|, where u is the velocity less its mean; or else the plain mean.

        Args:
            rng: Draws the resamples.
            temperatures: Measurements to stack in place of the data's, (objects, bins).

        Returns:
            The profile, in the probe's unit, with its covariance. The kSZ makes it negative.
        """
        if self.is_plain:
            return self.mean_profile(rng, temperatures)
        return self._resampled(self.stacker, rng, temperatures)

    def mean_profile(self, rng: np.random.Generator, temperatures: Array | None = None) -> StackedProfile:
        """The plain mean, T(R) = Σ wᵢ Tᵢ(R) / Σ wᵢ: what all objects share, above all their thermal SZ.

        Nothing cancels here, so this is the profile of the filtered map. Without a high-pass filter, all annuli share
        an offset from the monopole and the largest scales, and the profile's zero level is marked as free.

        Args:
            rng: Draws the resamples.
            temperatures: Measurements to stack in place of the data's, (objects, bins).

        Returns:
            The profile, in the probe's unit, with its covariance.
        """
        profile = self._resampled(Stacker.plain(self.stacker.weights, self.device), rng, temperatures)
        high_pass = self.filter.high_pass
        keeps_large_scales = high_pass is None or bool(high_pass.low < _REGION_ELL)
        return replace(profile, free_level=keeps_large_scales and isinstance(self.settings.probe, Profile))

    def velocity_normalisation(self, r_v: float) -> Array:
        """The factor from `profile` to ThumbStack's estimator, −(v_rms / r_v) Σ w u T / Σ w u².

        Args:
            r_v: The velocities' correlation with the true ones.

        Returns:
            One factor for each bin. They are negative, so that gas gives a positive profile.
        """
        return -self.catalog.require("v_los").std() / r_v / self.stacker.speeds

    def image(self, size: int = 21) -> Array:
        """The stack in two dimensions, `size` pixels across the last edge: rows run north and columns east."""
        signed = self.weights
        if not self.is_plain:
            velocities = self.catalog.require("v_los")
            signed = self.weights * (velocities - np.average(velocities, weights=self.weights))
        directions = self.sky.geometry.locate(self.catalog)
        order = walking_order(*spherical_angles(directions))
        all_weights = torch.as_tensor(signed[order], dtype=torch.float32, device=self.device)

        probe = self.settings.probe
        step = probe.scale(self.catalog) * 2 * probe.edges[-1] / size
        sky = self.sky.with_values(self.filtered)
        sums = all_weights.new_zeros((size, size))
        norms = all_weights.new_zeros((size, size))
        done = 0
        for images in cutouts(sky, directions[order], step[order], size, self.device):
            weights = all_weights[done : done + len(images)]
            sums += torch.tensordot(weights, images.nan_to_num(), 1)
            norms += torch.tensordot(weights.abs(), images.isfinite().float(), 1)
            done += len(images)
        return (sums / norms).cpu().numpy()

    def _resampled(self, stacker: Stacker, rng: np.random.Generator, temperatures: Array | None) -> StackedProfile:
        values = self.temperatures if temperatures is None else temperatures
        return resampled(stacker, values, self.regions, self.settings.bootstraps, rng)


def _usable(measured: Measurement, settings: StackSettings, cuts: Cuts) -> Array:
    """Which objects pass the cuts on the mask and on outliers."""
    temperatures = measured.values[0]
    keep = (measured.annuli.masked <= settings.max_masked) & np.isfinite(temperatures).any(1)
    if not keep.any():
        raise InputError(
            "no object lies on the map's unmasked part; check map.frame, the masks and stack.max_masked, "
            "and that the catalogue overlaps the map"
        )
    share = f"over {settings.max_masked:.0%}" if settings.max_masked else "partly"
    cuts.record("the catalogue", f"{share} masked or off the map", keep)
    if settings.cut_outliers:
        outliers, limit = beyond_chance(temperatures[keep])
        keep[keep] = cuts.record("the catalogue", f"a bin over {limit:.1f}σ from the mean", ~outliers)
    return keep


def _uses_velocities(catalog: Catalog, sky: SkyMap) -> bool:
    return catalog.v_los is not None and sky.unit != "y"
