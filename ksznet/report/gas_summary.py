"""A gas fit in a few sentences, and the names of its parameters."""

from collections.abc import Mapping

from ksznet.analysis.gas.curves import CurveFit
from ksznet.analysis.gas.result import GasPosterior
from ksznet.stats.rounding import with_error

_LATEX = {
    "f_gas": r"f_\mathrm{gas}",
    "log10_mc": r"\log_{10} M_c",
    "log10_x_ej": r"\log_{10} x_\mathrm{ej}",
    "log10_x_core": r"\log_{10} x_\mathrm{core}",
    "log10_rho0": r"\log_{10} \rho_0",
    "mu": r"\mu",
    "x_c": "x_c",
    "beta": r"\beta",
    "two_halo": r"A_\mathrm{2h}",
}
_PARTS = {
    "shape": "the gas's shape",
    "masses": "the masses",
    "centres": "the centres",
    "two_halo": "the two-halo term",
    "calibration": "the velocities' calibration",
    "noise": "noise",
}
_WORTH_NAMING = 0.2  # of the error


def latex_label(parameter: str) -> str:
    """A parameter's name as LaTeX, without dollar signs."""
    words = parameter.replace("_", r"\ ")
    return _LATEX.get(parameter, rf"\mathrm{{{words}}}")


def gas_sentences(fit: GasPosterior) -> list[str]:
    """What follows the headline f_gas: its error's parts, the goodness of the fit and the best-measured radius."""
    if fit.f_gas_err is None or fit.enclosed is None:
        return []
    ranked = sorted(fit.f_gas_err_parts.items(), key=lambda item: -item[1])
    parts = [f"{size:.2g} from {_PARTS[name]}" for name, size in ranked if size > _WORTH_NAMING * fit.f_gas_err]
    sentences = (
        [f"Its error has {', '.join(parts)}{', so that error is mostly prior' * fit.mostly_prior}."] if parts else []
    )
    if fit.p_value is not None:
        goodness = f"χ² = {fit.chi2:.1f} for {fit.dof} degrees of freedom (p = {fit.p_value:.2g})"
        sentences.append(f"The {fit.family} model fits with {goodness}.")
    if fit.family in ("feedback", "amodeo"):  # a fixed shape measures every radius alike
        best = fit.enclosed.best
        remark = " (an error that is mostly prior)" if best.mostly_prior else ""
        sentences.append(
            f"The gas is best measured within {fit.enclosed.best_radius_r500:.2g} R500, where it is "
            f"{with_error(best.value, best.error)} of the mass{remark}, "
            f"against the cosmic {fit.enclosed.cosmic:.3f}."
        )
    return sentences


def fit_summary(fit: GasPosterior, curves: Mapping[str, CurveFit]) -> str:
    """The summary of `ksznet fit`."""
    if fit.f_gas is None or fit.f_gas_err is None:
        sentences = [f"There is no f_gas, because {fit.withheld}."]
    else:
        sentences = [f"f_gas = {with_error(fit.f_gas, fit.f_gas_err)} within R500.", *gas_sentences(fit)]
    for name, curve in curves.items():
        amplitude = f"{curve.amplitude:.2f} ± {curve.amplitude_err:.2f}"
        sentences.append(f"{name} has χ² = {curve.chi2:.1f} for {curve.dof} bins, and the amplitude {amplitude}.")
    return " ".join(sentences)
