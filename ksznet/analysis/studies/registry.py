"""The studies by name."""

from collections.abc import Callable
from functools import partial

from ksznet.analysis.studies.bench import Bench, Study
from ksznet.analysis.studies.catalog_errors import mass_scatter, miscentring
from ksznet.analysis.studies.correlation import correlation
from ksznet.analysis.studies.noise import noise
from ksznet.analysis.studies.retraining import features, other_gas
from ksznet.errors import InputError


def run_study(name: str, bench: Bench, realisations: int = 10, sigma: float = 0.2) -> Study:
    """Run one of the tests of Gong & Bean (2024).

    Args:
        name: "correlation", "noise", "features", "miscentring", "mass_scatter" or "other_gas".
        bench: The model and the mock sky.
        realisations: For "noise" and "other_gas", the draws of the CMB and the noise.
        sigma: For "mass_scatter", the error in ln M.

    Returns:
        That study's result, with a `summary`.
    """
    studies: dict[str, Callable[[Bench], Study]] = {
        "correlation": correlation,
        "noise": partial(noise, realisations=realisations),
        "features": features,
        "miscentring": miscentring,
        "mass_scatter": partial(mass_scatter, sigma=sigma),
        "other_gas": partial(other_gas, realisations=realisations),
    }
    if name not in studies:
        raise InputError(f"there is no study '{name}'; choose among {', '.join(studies)}")
    return studies[name](bench)
