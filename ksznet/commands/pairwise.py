"""`ksznet pairwise`: the pairwise velocity or momentum of a catalogue."""

from typing import Any

import numpy as np

from ksznet.analysis.pairwise import PAPER_EDGES_MPC, Pairwise, PairwiseCurve, momentum_values
from ksznet.catalog import Catalog
from ksznet.config.jobs import PairwiseJob
from ksznet.config.pairwise import PairwiseSettings
from ksznet.errors import InputError
from ksznet.physics.constants import Array
from ksznet.physics.gas import ksz_temperature
from ksznet.report import pairwise as figures
from ksznet.runs.inputs import tables
from ksznet.runs.inputs.mocks import mock_of
from ksznet.runs.session import Run
from ksznet.stats.significance import Significance

_KINDS = {"galaxies": "prediction", "truth": "simulated truth"}


def main(run: Run[PairwiseJob]) -> dict[str, Any]:
    options, catalog = run.settings.pairwise, _catalog(run)
    has_velocities, source = catalog.v_los is not None, catalog.provenance.source
    momentum = None if catalog.temperature is None else momentum_values(catalog.temperature, catalog.z, options.sigma_z)
    estimate = Pairwise(
        catalog,
        edges(options, catalog.cosmology.h),
        catalog.require("v_los") if momentum is None or has_velocities else momentum,
        options.regions,
    )
    resampled, jackknife = estimate.curve(), estimate.jackknife()
    if options.covariance == "jackknife" and jackknife is None:
        raise InputError(
            f"a jackknife of {len(resampled.values)} bins needs more pairwise.regions, with 10 objects for each"
        )
    curve = jackknife if jackknife and options.covariance == "jackknife" else resampled
    theory, bias = estimate.theory()
    result: dict[str, Any] = {
        "n_objects": len(catalog), "r_mpc_h": curve.radii, "edges_mpc_h": curve.edges, "n_pairs": estimate.pairs.counts,
        "kind": _KINDS.get(source, "measurement"), "velocities": catalog.provenance, "v12_kms": None,
        "covariance": curve.covariance, "covariance_unit": "(km/s)²" if has_velocities else "µK²",
        "covariance_resampled": resampled.covariance, "covariance_jackknife": jackknife and jackknife.covariance,
    }  # fmt: skip
    result |= _detection(curve.test(), curve.test(theory, (options.linear_from, np.inf)))
    if source == "galaxies":
        run.note("These velocities come from galaxies, so this v12 is a prediction, not a measurement.")

    if momentum is not None:
        result |= _momentum(run, estimate.curve(momentum) if has_velocities else curve, catalog)
    if has_velocities:
        result |= {"v12_kms": curve.values, "theory_v12_kms": theory, "theory_bias": bias}
        # Theory describes the mean universe, so its fit needs cosmic variance where the jackknife can give it.
        result["theory_fit"] = _amplitude((jackknife or resampled).test(theory, (options.linear_from, np.inf)))
        if source == "map":
            result["amplitude_systematic"] = options.tau_systematic
            run.note(f"v12 assumes the training mock's τ(M, z), a systematic error of {options.tau_systematic:.0%}.")
        truth = None
        if catalog.v_true is not None and source != "truth" and np.isfinite(catalog.v_true).all():
            truth = estimate.curve(catalog.v_true)
            result |= {"true_v12_kms": truth.values, "over_truth": _amplitude(resampled.test(truth.values))}
        run.figure("v12", figures.velocity(curve, result["kind"], theory, bias, truth))
    return run.finish(_summary(result), result, catalog.cosmology)


def edges(options: PairwiseSettings, h: float) -> Array:
    """The configured edges [Mpc/h], or else the paper's, which are in Mpc."""
    return np.array(options.edges or np.multiply(PAPER_EDGES_MPC, h), float)


def _catalog(run: Run[PairwiseJob]) -> Catalog:
    if run.settings.catalog.path is None:
        run.note("No catalog.path was given, so this is the built-in mock with its true velocities.")
        return mock_of(run.settings).survey("test")[1]
    catalog = tables.clusters(run.settings.catalog, run.settings.cosmology, run.cuts, uses=("v_los", "temperature"))
    if catalog.v_los is None and catalog.temperature is None:
        raise InputError(
            f"{run.settings.catalog.path}: no column v_los or temperature; name one with catalog.columns.v_los=COLUMN "
            "or catalog.columns.temperature=COLUMN"
        )
    return catalog


def _momentum(run: Run[PairwiseJob], curve: PairwiseCurve, catalog: Catalog) -> dict[str, Any]:
    """The momentum, and the velocity that it implies for a mean optical depth."""
    test = curve.test()
    result = {"momentum_uk": curve.values, "momentum_covariance": curve.covariance, "momentum_chi2": test and test.chi2}
    tau = run.settings.pairwise.tau or (
        float(np.mean(catalog.extra["tau"])) if catalog.provenance.source == "map" and "tau" in catalog.extra else None
    )
    run.figure("momentum", figures.momentum(curve))
    return result | ({"tau": tau, "v12_from_momentum_kms": curve.values / -ksz_temperature(tau, 1.0)} if tau else {})


def _detection(against_zero: Significance | None, with_theory: Significance | None) -> dict[str, Any]:
    names = ("chi2", "dof", "p_value", "snr")
    result = {name: getattr(against_zero, name, None) for name in names} | {"snr_template": None}
    result["snr_paper"] = against_zero and np.sqrt(against_zero.chi2)
    return result | {"snr_linear_scales": with_theory and with_theory.snr}


def _amplitude(fit: Significance | None) -> dict[str, Any] | None:
    if fit is None:
        return None
    return {
        "amplitude": fit.amplitude,
        "amplitude_err": fit.amplitude_err,
        "chi2": fit.residual_chi2,
        "dof": fit.dof - 1,
    }


def _summary(result: dict[str, Any]) -> str:
    what = "momentum" if result["v12_kms"] is None else "velocity"
    text = f"The pairwise {what} of {result['n_objects']:,} objects (a {result['kind']})"
    if result["snr"] is None:
        return f"{text} has too few pairs for a significance."
    text += f" has S/N = {result['snr']:.1f} (χ² = {result['chi2']:.1f} for {result['dof']} bins)."
    for name, label in (("theory_fit", "linear theory"), ("over_truth", "the true v12")):
        if fit := result.get(name):
            text += f" It is {fit['amplitude']:.2f} ± {fit['amplitude_err']:.2f} times {label}."
    return text
