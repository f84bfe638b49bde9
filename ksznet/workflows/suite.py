"""`data=suite`: training volumes drawn from a range of universes, tracers and surveys."""

from dataclasses import replace

import numpy as np

from ksznet.mocks.lightcone import observe_survey
from ksznet.mocks.suite import Universe, draw_galaxy_sample, draw_halo_sample, draw_selection
from ksznet.physics.cosmology import Cosmology
from ksznet.velocity.selection import Selection
from ksznet.velocity.volume import Volume, box_volume, survey_volume
from ksznet.workflows.mock import Mock
from ksznet.workflows.session import Run

_KINDS = ("galaxies", "halos", "survey", "halos", "galaxies", "halos")
_MOST_TARGETS = 10_000
_WITHOUT_MASSES = 0.25


def suite_volume(run: Run, universe: Universe, view: int) -> Volume:
    """The `view`-th draw from a universe. Views take turns at galaxies in the box, bare halos, and a survey."""
    mock, redshift_space, rng = Mock(run), run.cfg.data.redshift_space, run.rng("suite", universe, view)
    recipe, cosmology = universe.build(mock.recipe)
    halos, kind = mock.halos(f"suite {universe}", recipe, cosmology), _KINDS[view % len(_KINDS)]
    box = (draw_halo_sample if kind == "halos" else draw_galaxy_sample)(halos, recipe, cosmology, rng)
    if kind == "survey" and redshift_space and 0.2 < universe.redshift < 1.1:
        selection, z_range = draw_selection(box, rng)
        (galaxies,), clusters = observe_survey(box, [selection], z_range, rng)
        volume = survey_volume([galaxies], [Selection.from_mask(galaxies, selection.completeness)], clusters)
        volume = volume.select(volume.observed)
    else:
        volume = box_volume(box, redshift_space, int(rng.integers(3)))

    scatter = 0.0 if kind == "halos" else rng.uniform(0.1, 0.25)
    mass = np.asarray(volume.mass) * 10 ** rng.normal(0, scatter, len(volume.clusters))
    # Users seldom state σ8, so half of the volumes come with the default one.
    stated = replace(cosmology, sigma8=rng.choice([cosmology.sigma8, Cosmology.sigma8]))
    volume = replace(volume, mass=None if rng.random() < _WITHOUT_MASSES else mass, cosmology=stated)
    return volume.select(rng.permutation(len(volume))[:_MOST_TARGETS])
