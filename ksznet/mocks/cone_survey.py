"""A survey of an evolving light cone: galaxies with their hosts' velocities, halos, and photometric redshifts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import healpy as hp
import numpy as np

from ksznet.catalog import Catalog, Points, sky_angles
from ksznet.mocks.box import Snapshot
from ksznet.mocks.cone import Cone
from ksznet.mocks.galaxies import satellite_orbits
from ksznet.mocks.lightcone import joint_footprint
from ksznet.mocks.population import Epoch, Population
from ksznet.physics.constants import C_KMS, Array
from ksznet.physics.theory import to_m500
from ksznet.velocity.selection import Selection

SigmaZ = Callable[[Catalog, np.random.Generator], Array]  # from objects at their exact redshifts to each one's σ_z

_VELOCITY_MARGIN = 40.0  # Mpc/h, more than any velocity moves an object in redshift space
_PHOTOMETRIC_MARGIN = 3  # σ
_EPOCH_SPACING = 25.0  # Mpc/h; a flux-limited sample's density changes quickly with distance
_CENTRAL_OFFSET = 0.01  # Mpc/h; a central galaxy lies close to its halo's centre, but not exactly at it
NO_HOST = -1


@dataclass(frozen=True)
class PhotometricErrors:
    """Gaussian redshift errors of σ_z = `sigma_z` (1 + z), for a random `share` of the objects."""

    sigma_z: float
    share: float = 1.0

    def __call__(self, objects: Catalog, rng: np.random.Generator) -> Array:
        """Each object's σ_z."""
        return self.sigma_z * (1 + objects.z) * (rng.random(len(objects)) < self.share)


@dataclass
class _Centres:
    """A halo has one centre, which samples that overlap must share. Each takes its own stretch of the halo's die."""

    dice: Array
    taken: Array

    def fill(self, chance: Array, for_good: Array) -> tuple[Array, Array]:
        """The halos that get a central, and the mean number that find no room in each, and become satellites.

        Only where the sample holds the place `for_good` is it closed to later samples.
        """
        rows = np.flatnonzero((self.dice >= self.taken) & (self.dice < self.taken + chance))
        placed = np.minimum(chance, 1 - self.taken)
        self.taken = self.taken + placed * for_good
        return rows, chance - placed


@dataclass(frozen=True)
class ConeSurvey:
    """Some samples' view of an evolving light cone.

    Every catalogue has `v_true`, the velocity of each object's halo, because gas moves with its halo and not with a
    galaxy that orbits in it. The extra column `host` is that halo's row in `cone.halos`, or `NO_HOST` if it is too
    light for the box.

    Args:
        cone: The light cone.
        selections: One for each sample of galaxies.
    """

    cone: Cone
    selections: Sequence[Selection]

    @classmethod
    def of(
        cls, snapshot: Snapshot, selections: Sequence[Selection], rng: np.random.Generator, sigma_z: float = 0.0
    ) -> ConeSurvey:
        """Look from a random place in the box, deep enough for redshift errors up to `sigma_z` (1 + z)."""
        cosmology = snapshot.cosmology
        ends = np.array([min(s.limits[0] for s in selections), max(s.limits[1] for s in selections)])
        sigma = C_KMS * sigma_z / cosmology.conformal_hubble(cosmology.redshift(ends))
        near, far = ends + np.array([-1, 1]) * (_VELOCITY_MARGIN + _PHOTOMETRIC_MARGIN * sigma)
        observer = rng.uniform(0, snapshot.recipe.size, 3)
        return cls(Cone(snapshot, joint_footprint(selections), (max(near, 0.0), far), observer), selections)

    def galaxies(
        self, population: Population, rng: np.random.Generator, errors: SigmaZ | Sequence[SigmaZ | None] | None = None
    ) -> list[Catalog]:
        """The galaxies of each sample, with the same redshift `errors` or with a list of each one's own.

        The extra column `central` marks those at the centre of their halo.
        """
        each = errors if isinstance(errors, Sequence) else [errors] * len(self.selections)
        centres = _Centres(dice=rng.random(len(self.cone.halos)), taken=np.zeros(len(self.cone.halos)))
        samples = []
        for selection, own_errors in zip(self.selections, each, strict=True):
            galaxies = _with_errors(self._populate(selection, population, centres, rng), own_errors, rng)
            samples.append(galaxies.select(_is_within(self.cone.cosmology.distance(galaxies.z), selection)))
        return samples

    def halos(self, min_m500: float, rng: np.random.Generator, errors: SigmaZ | None = None) -> Catalog:
        """The halos above `min_m500` [Msun/h] in the footprint, at all the cone's distances, with their true M500."""
        rows = np.flatnonzero(np.asarray(self.cone.halos.mass) > min_m500)  # M200m always exceeds M500
        halos = self.cone.halos.select(rows)
        catalog = self._observe(halos.positions, halos.velocities, halos.velocities, host=rows)
        halos = self.cone.halos.select(catalog["host"])  # the nearest may approach so fast that they have no redshift
        m500 = to_m500(np.asarray(halos.mass), catalog.z, catalog.cosmology)
        completeness = self.cone.footprint[hp.vec2pix(hp.get_nside(self.cone.footprint), *halos.positions.T)]
        found = (m500 > min_m500) & (rng.random(len(halos)) < completeness)
        return _with_errors(replace(catalog, m500=m500).select(found), errors, rng)

    @cached_property
    def _halo_distances(self) -> Array:
        return np.linalg.norm(self.cone.halos.positions, axis=1)

    def _populate(
        self, selection: Selection, population: Population, centres: _Centres, rng: np.random.Generator
    ) -> Catalog:
        """One sample at exact redshifts. Its n(z) goes on past its ends, from where errors can bring galaxies."""
        cone = self.cone
        halos = cone.halos
        radii = np.linspace(*cone.limits, int(np.ptp(cone.limits) / _EPOCH_SPACING) + 2)
        usual = np.interp(radii, selection.radii, selection.density).clip(1e-9)
        epochs = [
            population.at(float(cone.cosmology.redshift(radius)), density, cone.lightest_halo(radius), cone.cosmology)
            for radius, density in zip(radii, usual, strict=True)
        ]
        table = dict(zip(Epoch._fields, np.transpose(epochs), strict=True))

        # Each halo's mean counts are those of the epochs, scaled to the selection's own density at its place.
        def per_density(values: Array, distance: Array) -> Array:
            return np.exp(np.interp(distance, radii, np.log(values / usual + 1e-300)))

        distance = self._halo_distances
        mass = np.asarray(halos.mass)
        threshold = np.exp(np.interp(distance, radii, np.log(table["threshold"])))
        local = _continued_density(selection, halos.positions, distance)
        mean_centrals = local * per_density(table["centrals"], distance) * population.central_shape(mass, threshold)
        mean_satellites = (
            local * per_density(table["satellites"], distance) * population.satellite_shape(mass, threshold)
        )
        centrals, surplus = centres.fill(mean_centrals, for_good=_is_within(distance, selection))
        hosts = np.repeat(np.arange(len(mass)), rng.poisson(mean_satellites + surplus))

        offsets, orbits = satellite_orbits(mass[hosts], cone.cosmology.redshift(distance[hosts]), cone.cosmology, rng)
        field = self._field_galaxies(selection, radii, table["field_density"] / usual, table["field_bias"], rng)
        central_positions = halos.positions[centrals] + rng.normal(0, _CENTRAL_OFFSET, (len(centrals), 3))
        host_velocities = np.concatenate([halos.velocities[centrals], field.velocities, halos.velocities[hosts]])
        is_central = np.arange(len(host_velocities)) < len(centrals) + len(field)
        velocities = host_velocities.copy()
        velocities[~is_central] += population.orbit_speed * orbits
        return self._observe(
            positions=np.concatenate([central_positions, field.positions, halos.positions[hosts] + offsets]),
            velocities=velocities,
            host_velocities=host_velocities,
            host=np.concatenate([centrals, np.full(len(field), NO_HOST), hosts]),
            central=is_central,
        )

    def _field_galaxies(
        self, selection: Selection, radii: Array, share: Array, bias: Array, rng: np.random.Generator
    ) -> Points:
        """The `share` of the sample, at each of `radii`, that lies in halos too light for the box."""
        most = selection.completeness.max() * (1 if selection.variation is None else 2)
        fine = np.union1d(radii, selection.radii)
        density = most * np.interp(fine, radii, share) * np.interp(fine, selection.radii, selection.density)
        drawn = self.cone.field_objects(fine, density, np.interp(fine, radii, bias), rng)
        distance = np.linalg.norm(drawn.positions, axis=1)
        ceiling = most * np.interp(distance, selection.radii, selection.density)
        return drawn.select(rng.random(len(drawn)) * ceiling < _continued_density(selection, drawn.positions, distance))

    def _observe(self, positions: Array, velocities: Array, host_velocities: Array, **extra: Array) -> Catalog:
        """Objects at the redshift that their distance and their own velocity give: 1 + z = (1 + z₀)(1 + v / c)."""
        cosmology = self.cone.cosmology
        distance = np.linalg.norm(positions, axis=1)
        directions = positions / distance[:, None]
        v_los = np.einsum("ij,ij->i", directions, velocities)
        z = (1 + cosmology.redshift(distance)) * (1 + v_los / C_KMS) - 1
        v_true = np.einsum("ij,ij->i", directions, host_velocities)
        catalog = Catalog(*sky_angles(directions), z=z, cosmology=cosmology, v_true=v_true, extra=extra)
        return catalog.select(z > 0)


def _is_within(distance: Array, selection: Selection) -> Array:
    near, far = selection.limits
    return (distance > near) & (distance < far)


def _continued_density(selection: Selection, positions: Array, distance: Array) -> Array:
    """The selection's n̄, which beyond its nearest and its farthest shell stays as it is there."""
    inside = np.clip(distance, selection.radii[0], selection.radii[-1])
    return selection.expected(positions * (inside / distance)[:, None])


def _with_errors(objects: Catalog, errors: SigmaZ | None, rng: np.random.Generator) -> Catalog:
    """The objects with measured redshifts, and with `z_err`. Those that come out below z = 0 are lost."""
    if errors is None:
        return objects
    z_err = errors(objects, rng)
    measured = objects.z + z_err * rng.standard_normal(len(objects))
    # As in a real catalogue, the quoted error scales with the measured 1 + z, and so betrays nothing of the true one.
    return replace(objects, z=measured, z_err=z_err * (1 + measured) / (1 + objects.z)).select(measured > 0)
