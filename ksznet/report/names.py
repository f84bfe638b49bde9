"""What the report calls each key of result.json, and each figure."""

import re

# A number's name, with its unit in brackets. "group.key" goes before the bare key.
_NUMBERS = {
    # Any command
    "n_objects": "Objects",
    "chi2": "χ²",
    "dof": "Degrees of freedom",
    "p_value": "Chance of so large a χ²",
    "snr": "Signal-to-noise ratio",
    "snr_paper": "√χ², the significance that Tanimura et al. and Gong & Bean quote",
    "amplitude": "Fitted amplitude",
    "v_rms_kms": "Rms of the true velocities [km/s]",
    # Mocks and training
    "n_galaxies": "Galaxies",
    "mean_m500": "Mean host mass M500 [Msun/h]",
    "n_train": "Objects for training",
    "n_validation": "Objects for validation",
    "n_test": "Objects for the test",
    "buffer_mpc_h": "Gap between the parts [Mpc/h]",
    "theta_s_arcmin": "Scale of the matched filter, θs [arcmin]",
    "m500": "Mass M500",
    "z": "Redshift",
    "mean_inner": "Mean of the inner disk",
    "mean_outer": "Mean of the outer disk",
    "std_inner": "Scatter in the inner disk",
    "std_outer": "Scatter in the outer disk",
    "aperture_inner": "The inner disk less its ring",
    "aperture_outer": "The outer disk less its ring",
    "lightest_disk_correlation.ksz": "On the kSZ alone",
    "lightest_disk_correlation.unfiltered kSZ": "On the kSZ alone, without the filter",
    "lightest_disk_correlation.noise": "With noise",
    "lightest_disk_correlation.cmb": "With the CMB",
    "lightest_disk_correlation.cmb+noise": "With the CMB and noise",
    # Velocities
    "n_scored": "Objects with a true velocity",
    "r": "Correlation with the true velocities, r",
    "provenance.r": "Their correlation with the truth, as calibrated",
    "velocities.r": "Their correlation with the truth, as calibrated",
    "residual_kms": "Rms error of the velocities [km/s]",
    "slope": "Slope of true on predicted velocity",
    "slope_truth_on_prediction": "Slope of true on predicted velocity",
    "slope_prediction_on_truth": "Slope of predicted on true velocity",
    "coverage_68": "Share of the truths within the 68% errors",
    "v_rms": "Rms of the true velocities [km/s]",
    "error": "Relative error of the calibration",
    "calibration_error": "Relative error of the velocities' calibration",
    "views": "Mock surveys",
    "bias_ratio": "The twin's galaxy bias over the data's",
    "error_parts.twin": "From the twin's own noise",
    "error_parts.satellites": "From the share of satellites",
    "error_parts.clustering": "From the clustering amplitude",
    # Stacks and the gas
    "n_regions": "Independent sky regions",
    "high_pass.low": "Multipole below which nothing passes",
    "high_pass.high": "Multipole above which all passes",
    "beam_arcmin": "Common beam, FWHM [arcmin]",
    "f_gas": "Gas fraction within R500",
    "injected_f_gas": "True gas fraction of the mock",
    "f_gas_err_calibration": "Its error from the velocities' calibration",
    "m_gas": "Mean gas mass within R500 [Msun/h]",
    "tau500": "Mean optical depth from the centre to R500",
    "reduced_chi2": "The fit's χ² per degree of freedom",
    "scaled_chi2": "χ² at the fitted amplitude",
    "autocorrelation_times": "Length of the chain [autocorrelation times]",
    "cosmic": "Cosmic share of baryons, Ωb / Ωm",
    "best_radius_r500": "Best-measured radius [R500]",
    "enclosed.best": "Gas fraction within that radius",
    "f_gas_err_parts.noise": "From noise",
    "f_gas_err_parts.shape": "From the gas's shape",
    "f_gas_err_parts.masses": "From the masses",
    "f_gas_err_parts.centres": "From the centres",
    "f_gas_err_parts.two_halo": "From the two-halo term",
    "f_gas_err_parts.calibration": "From the velocities' calibration",
    "log10_mc": "Mass below which feedback expels the gas, log₁₀ Mc [Msun/h]",
    "mu": "How sharply that sets in with mass, µ",
    "log10_x_ej": "Radius to which it is expelled, log₁₀ x_ej [R500]",
    "log10_x_core": "Core radius, log₁₀ x_core [R500]",
    "log10_rho0": "Central density, log₁₀ ρ₀ [cosmic baryon share of the critical density]",
    "x_c": "Core radius x_c [R200c]",
    "beta": "Outer slope β",
    "mass_bias": "ln of the true mean mass over the stated one",
    "mass_scatter": "Spread of ln M about the stated mass",
    "mass_slope": "Slope of ln f_gas with ln M",
    "miscentred": "Share of the objects that are off-centre",
    "satellites": "Share of satellites",
    "two_halo": "Two-halo term over linear theory's",
    "exclusion": "Radius within which all gas is the host's own [R200m]",
    "calibration": "True velocity over predicted one",
    # Pairs
    "aperture_arcmin": "Aperture radius [arcmin]",
    "amplitude_systematic": "Relative systematic error of the amplitude",
    "snr_linear_scales": "Signal-to-noise ratio on linear scales",
    "z_effective": "Redshift of a typical pair",
    "theory_bias": "Bias of the objects",
    "momentum_chi2": "The momentum's χ² against zero",
    "momentum_p_value": "Chance of so large a momentum χ²",
    "momentum_snr": "The momentum's signal-to-noise ratio",
    "tau": "Stated mean optical depth",
    "tau_fit": "Fitted mean optical depth",
    "tau_fit_chi2": "χ² of that fit",
    "tau_fit_dof": "Degrees of freedom of that fit",
    "f_sigma8": "Growth rate fσ8",
    "f_sigma8_cosmology": "fσ8 of the assumed cosmology",
    "ratio": "Pairwise velocity over the true one",
    "shift": "Relative change of the amplitude",
}

_GROUPS = {
    "velocities": "The velocities",
    "provenance": "The velocities",
    "baselines": "Baseline",
    "calibration": "Calibration on the twin",
    "error_parts": "Parts of its relative error",
    "split": "Split of the box",
    "truth": "The truth",
    "importance": "Each feature's share of the trees' gain",
    "high_pass": "High-pass filter",
    "unweighted": "Plain mean, without velocities",
    "thermal": "Thermal SZ and dust",
    "compton_y": "Without the dust",
    "thumbstack": "ThumbStack's normalisation",
    "posterior": "Gas fit",
    "f_gas_err_parts": "Parts of the gas fraction's error",
    "parameters": "Parameters",
    "enclosed": "Enclosed gas",
    "estimators": "Estimator",
    "estimates": "Estimate",
    "splits": "Split",
    "stacks": "Stack",
    "curves": "Curve",
    "theory_fit": "Fit of the cosmology's pairwise velocity",
    "over_truth": "Fit of the true pairwise velocity",
    "growth": "Growth of structure",
    "ksz": "Pure kSZ map",
    "noisy": "Noisy map",
    "skies": "Sky",
    "variants": "Variant",
    "models": "Model",
    "null": "Null test",
    "lightest_disk_correlation": "Correlation of velocity and disk temperature, for the lightest halos",
    "error_kms_without": "Mean error of the pairwise velocity without each feature [km/s]",
}
_FIGURES = {
    "gas_profile": "The kSZ profile, with the gas model's posterior",
    "correlation": "Correlation between the bins",
    "enclosed_gas": "Gas fraction against radius",
    "corner": "The posterior of the main parameters",
    "profile": "The stacked profile",
    "nulls": "Null tests",
    "image": "The stack in two dimensions",
    "filter": "The high-pass filter",
    "thermal": "The plain mean: thermal SZ and dust",
    "splits": "Parts of the sample",
    "splits_2": "Parts of the sample, by the second column",
    "f_gas": "Fitted and true gas fractions",
    "profiles": "The stacked profiles",
    "velocities": "Predicted against true velocities",
    "against_t21": "The velocities, against the linear ones of Tanimura et al. (2021)",
    "twin": "The twin beside the data, and the calibration that it gives",
    "importance": "What each feature adds to the trees",
    "v12": "The pairwise velocity",
    "momentum": "The pairwise momentum",
    "features": "How the trees' features correlate with the velocity",
    "predictions": "How the predictions correlate with the velocity",
    "errors": "The pairwise velocity's error without each feature",
    "shifts": "How the pairwise velocity changes",
}
_NULL_TESTS = {"simulated_cmb": "a simulated CMB", "shuffles": "shuffled velocities"}
# The keys inside these groups are names that a user or a study chose, and are shown as they are.
_BY_LABEL = {"baselines", "estimators", "estimates", "splits", "stacks", "curves", "variants", "models", "noisy"}
_UNITS = {"kms": "km/s", "uk": "µK", "arcmin": "arcmin", "deg2": "deg²", "mpc_h": "Mpc/h"}
_WITH_UNIT = re.compile(rf"(.+)_({'|'.join(_UNITS)})")


def number_name(key: str, group: str = "") -> tuple[str, str]:
    """The name and the unit of the number `key` in a `group`. One that is not listed is spelt out."""
    text = _NUMBERS.get(f"{group}.{key}") or _NUMBERS.get(key) or _spelt_out(key)
    name, _, unit = text.removesuffix("]").partition(" [")
    return name, unit


def group_name(key: str, parent: str = "") -> str:
    """The heading of the numbers under `key`, which lies in the group `parent`."""
    return key if parent in _BY_LABEL else _GROUPS.get(key) or _spelt_out(key)


def figure_caption(name: str) -> str:
    """The caption of the figure whose file has this name."""
    return _FIGURES.get(name) or _spelt_out(name)


def null_name(key: str) -> str:
    """A null test's name within a sentence."""
    return _NULL_TESTS.get(key) or key.replace("_", " ")


def _spelt_out(key: str) -> str:
    if match := _WITH_UNIT.fullmatch(key):
        key = f"{match[1]} [{_UNITS[match[2]]}]"
    words = key.replace("_", " ")
    return words[:1].upper() + words[1:]
