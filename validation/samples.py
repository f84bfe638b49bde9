"""Mock surveys of each kind that users stack on. Their galaxies follow another occupation than any twin's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import ksznet
from ksznet.catalog import Catalog
from ksznet.mocks.cone_survey import ConeSurvey, PhotometricErrors
from ksznet.mocks.population import Population
from ksznet.mocks.universe import Mock

OTHER_GALAXIES = Population(((0.0, 1.5),), satellite_fraction=0.17, width=0.25, satellite_slope=1.2, orbit_speed=0.8)
SIGMA_Z = 0.02
_N_OF_Z = np.array([[0.3, 2e-4], [0.4, 3.5e-4], [0.6, 3.5e-4], [0.7, 1e-4]])
_DEEP_N_OF_Z = np.array([[0.4, 5e-4], [0.8, 5e-4], [1.1, 1e-4]])  # like DESI's LRGs
_TARGET_Z = (0.36, 0.64)
_CLUSTER_MASS = 5e13
_GROUP_MASS = 5e12
_MASS_SCATTER_DEX = 0.17


@dataclass
class Samples:
    """One unseen universe, observed in several ways."""

    seed: int
    area_deg2: float = 3000.0

    def clusters(self) -> ksznet.Survey:
        """Spectroscopic clusters among spectroscopic galaxies."""
        return self._survey(self._halos(None), self._galaxies(None))

    def galaxies(self) -> ksznet.Survey:
        """Spectroscopic galaxies as their own targets."""
        return self._own_targets(self._galaxies(None))

    def photometric_targets(self) -> ksznet.Survey:
        """Photometric clusters among spectroscopic galaxies, from which their centrals are taken out."""
        halos = self._halos(PhotometricErrors(SIGMA_Z))
        galaxies = self._galaxies(None)
        is_central = galaxies.extra["central"] & np.isin(galaxies.extra["host"], halos.extra["host"])
        return self._survey(halos, galaxies.select(~is_central))

    def bare_halos(self) -> ksznet.Survey:
        """Photometric halos that hold no central among the spectroscopic galaxies. They have no masses."""
        halos = self._view.halos(_GROUP_MASS, self._mock.rng("halos"), PhotometricErrors(SIGMA_Z))
        galaxies = self._galaxies(None)
        is_bare = ~np.isin(halos.extra["host"], galaxies.extra["host"][galaxies.extra["central"]])
        targets = halos.select(is_bare & (halos.z > _TARGET_Z[0]) & (halos.z < _TARGET_Z[1]))
        return self._survey(replace(targets, m500=None), galaxies)

    def photometric_galaxies(self) -> ksznet.Survey:
        """Photometric galaxies as their own targets."""
        return self._own_targets(self._galaxies(PhotometricErrors(SIGMA_Z)))

    def mixed(self) -> ksznet.Survey:
        """Galaxies as their own targets, of which half are photometric."""
        return self._own_targets(self._galaxies(PhotometricErrors(SIGMA_Z, share=0.5)))

    def deep(self) -> ksznet.Survey:
        """Spectroscopic galaxies from z = 0.4 to 1.1, on a third of the area."""
        selection = ksznet.Selection.from_table(ksznet.cap(self.area_deg2 / 3), _DEEP_N_OF_Z, self._mock.cosmology)
        mock = replace(self._mock, recipe=replace(self._mock.recipe, redshift=0.8))
        view = ConeSurvey.of(mock.snapshot("test deep"), [selection], mock.rng("deep view"))
        (galaxies,) = view.galaxies(OTHER_GALAXIES, mock.rng("deep galaxies"))
        return ksznet.Survey.around(galaxies, [galaxies], [selection.refitted(galaxies)], kind="galaxies")

    @cached_property
    def _mock(self) -> Mock:
        return Mock(self.seed)

    @cached_property
    def _view(self) -> ConeSurvey:
        selection = ksznet.Selection.from_table(ksznet.cap(self.area_deg2), _N_OF_Z, self._mock.cosmology)
        return ConeSurvey.of(self._mock.snapshot("test"), [selection], self._mock.rng("view"), SIGMA_Z)

    def _galaxies(self, errors: PhotometricErrors | None) -> Catalog:
        return self._view.galaxies(OTHER_GALAXIES, self._mock.rng("galaxies"), errors)[0]

    def _halos(self, errors: PhotometricErrors | None) -> Catalog:
        rng = self._mock.rng("halos")
        halos = self._view.halos(_CLUSTER_MASS / 3, rng, errors)
        halos = replace(halos, m500=halos.require("m500") * 10 ** rng.normal(0, _MASS_SCATTER_DEX, len(halos)))
        return halos.select((halos.m500 > _CLUSTER_MASS) & (halos.z > _TARGET_Z[0]) & (halos.z < _TARGET_Z[1]))

    def _own_targets(self, galaxies: Catalog) -> ksznet.Survey:
        return self._survey(galaxies, galaxies, kind="galaxies")

    def _survey(self, targets: Catalog, galaxies: Catalog, kind: str = "auto") -> ksznet.Survey:
        return ksznet.Survey.around(targets, [galaxies], [self._view.selections[0].refitted(galaxies)], kind=kind)
