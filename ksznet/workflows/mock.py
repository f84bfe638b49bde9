"""The built-in mock, as the config describes it. Each name ("train 0", "validation", "test") is another universe."""

import logging
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import healpy as hp
import numpy as np

from ksznet.catalog import Box, Catalog, Points
from ksznet.io.maps import MapFile, read_completeness
from ksznet.io.shards import Shard, write_shard
from ksznet.mocks.box import BoxRecipe, observe_box, simulate_halos
from ksznet.mocks.galaxies import Occupation
from ksznet.mocks.lightcone import cap, observe_survey
from ksznet.physics.cosmology import Cosmology
from ksznet.velocity.selection import Selection
from ksznet.workflows import inputs
from ksznet.workflows.config import plain
from ksznet.workflows.session import Run

log = logging.getLogger(__name__)


@dataclass
class Mock:
    run: Run

    @property
    def parameters(self) -> dict[str, Any]:
        """All that the boxes and the surveys depend on."""
        cfg = self.run.cfg
        options = {name: value for name, value in plain(cfg.mock).items() if name not in ("sky", "layout", "highres")}
        survey = [plain(cfg.get("galaxies")), self.run.folder.identity["inputs"]] if self._footprint_files else None
        return {"seed": cfg.seed, "cosmology": asdict(self.run.cosmology), "mock": options, "survey": survey}

    def halos(self, name: str, recipe: BoxRecipe, cosmology: Cosmology) -> Points:
        def make(path: Path) -> None:
            log.info("Simulating a box of %g Mpc/h at z = %g (%s)", recipe.size, recipe.redshift, name.split()[0])
            write_shard(path, [asdict(simulate_halos(recipe, cosmology, self.run.rng("box", name)))])

        shard = Shard(
            self.run.cache.entry("halos.h5", [self.run.cfg.seed, name, asdict(recipe), asdict(cosmology)], make)
        )
        return Points(**shard.read(0, shard.n_objects))

    @property
    def recipe(self) -> BoxRecipe:
        return BoxRecipe(**plain(self.run.cfg.mock.box))

    def box(self, name: str, density: float = 0.0) -> Box:
        """Galaxies, at the configured density or a higher `density`, and clusters with their true masses."""
        options, cosmology = self.run.cfg.mock, self.run.cosmology
        occupation = Occupation(**plain(options.galaxies))
        occupation = replace(occupation, density=max(occupation.density, density))
        halos = self.halos(name, self.recipe, cosmology)
        return observe_box(halos, self.recipe, cosmology, self.run.rng("galaxies", name), occupation, options.min_m500)

    @cached_property
    def selections(self) -> list[Selection]:
        """Those of a user's own survey if `galaxies.path` names one, and otherwise those of `mock.survey`."""
        cfg, options = self.run.cfg, self.run.cfg.mock.survey
        if "galaxies" in cfg and cfg.galaxies.path:
            return inputs.survey(self.run)[1]
        files = [
            MapFile(path, frame="equatorial", yielding=frozenset({"frame"}))
            for path in inputs.as_list(options.footprint)
        ]
        footprints = [read_completeness(file) for file in files] or [cap(options.area_deg2)]
        return [Selection.from_table(f, np.array(plain(options.n_of_z)), self.run.cosmology) for f in footprints]

    def survey(self, name: str, view: int = 0) -> tuple[list[Catalog], Catalog]:
        """The galaxies of each selection and the clusters, seen from the `view`-th place in the box."""
        options, box = self.run.cfg.mock.survey, self.box(name, self._peak_density)
        box = replace(box, clusters=box.clusters.select(np.asarray(box.clusters.mass) > options.min_m500))
        return observe_survey(box, self.selections, tuple(options.cluster_z_range), self.run.rng("survey", name, view))

    def observed_selections(self, galaxies: list[Catalog]) -> list[Selection]:
        """As an observer has them: n(z) comes from the galaxies, and so absorbs some real structure."""
        return [Selection.from_mask(g, s.completeness) for g, s in zip(galaxies, self.selections, strict=True)]

    @property
    def _footprint_files(self) -> bool:
        return bool(self.run.cfg.mock.survey.footprint or ("galaxies" in self.run.cfg and self.run.cfg.galaxies.path))

    @cached_property
    def _peak_density(self) -> float:
        """The highest density that the selections add up to, at their usual completeness."""
        directions = np.array(hp.pix2vec(16, np.arange(12 * 16**2))).T
        radii = np.concatenate([selection.radii[::10] for selection in self.selections])
        total = sum(
            np.outer(s.angular(directions), np.interp(radii, s.radii, s.density, 0, 0)) for s in self.selections
        )
        peaks = np.max(total, axis=1)
        return float(np.median(peaks[peaks > 0])) if peaks.any() else max(s.density.max() for s in self.selections)
