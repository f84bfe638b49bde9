"""The figures of a gas fit."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from ksznet.analysis.gas.curves import CurveFit
from ksznet.analysis.gas.measured import MeasuredProfile
from ksznet.analysis.gas.result import EnclosedGas, GasPosterior
from ksznet.report.gas_summary import latex_label
from ksznet.report.style import BLACK, BLUE, COLOURS, RED, literal, panels, zero_line
from ksznet.stats.rounding import with_error

_RADII = {"arcmin": "arcmin", "deg": "deg", "theta500": r"$\theta_{500}$"}
_IN_THE_CORNER = ("f_gas", "log10_mc", "log10_x_ej", "log10_rho0", "x_c", "beta", "two_halo", "mass_bias")
_CORNER_PANELS = 5
_CONTOURS = (0.68, 0.95)


def gas_figures(
    measured: MeasuredProfile, fit: GasPosterior, curves: Mapping[str, CurveFit] | None = None
) -> Iterator[tuple[str, Figure]]:
    """Each figure with its name. A fit whose gas is withheld has only the first two."""
    yield "gas_profile", gas_profile(measured, fit, curves or {})
    yield "correlation", correlation(measured)
    if fit.enclosed:
        yield "enclosed_gas", enclosed_gas(fit.enclosed, fit)
    if len(fit.parameters) > 1:
        yield "corner", corner_plot(fit)


def gas_profile(measured: MeasuredProfile, fit: GasPosterior, curves: Mapping[str, CurveFit]) -> Figure:
    """The data with the posterior's band, positive for gas. Apertures have a logarithmic axis, as in the field."""
    figure, (ax,) = panels(size=(5.8, 4.3))
    window = measured.window
    radii = window.probe.radii
    model = fit.model
    label = f"{literal(fit.family)} model, {'withheld' if fit.withheld else _f_gas(fit)}"
    ax.fill_between(radii, model.low, model.high, color=BLUE, alpha=0.25, linewidth=0, label="68% of the posterior")
    ax.plot(radii, model.median, color=BLUE, label=label)
    ax.plot(radii, model.two_halo, color=BLUE, linestyle=":", label="its two-halo term")
    for number, (name, curve) in enumerate(curves.items()):
        label = rf"{literal(name)}, $\chi^2$ = {curve.chi2:.1f}"
        ax.plot(radii, curve.profile, color=COLOURS[1 + number % 5], linestyle="--", linewidth=1.2, label=label)

    if window.is_apertures and (measured.values > 0).any():
        _logarithmic_data(ax, measured)
    else:
        ax.errorbar(radii, measured.values, measured.errors, fmt="o", color=BLACK, markersize=4, label="data")
        zero_line(ax)
    ax.set_xlabel(f"{'aperture ' * window.is_apertures}radius [{_RADII[window.unit]}]")
    unit = "µK arcmin²" if window.is_apertures else "µK"
    ax.set_ylabel(rf"$T_\mathrm{{kSZ}}$ at {measured.v_rms_kms:.0f} km/s [{unit}]")
    ax.set_title(rf"best fit: $\chi^2$ = {fit.chi2:.1f} for {fit.dof} degrees of freedom", fontsize="medium")
    ax.legend(frameon=False, fontsize="small")
    return figure


def _logarithmic_data(ax: Axes, measured: MeasuredProfile) -> None:
    """A logarithmic axis has no room for a negative point, so that is drawn open, at its size."""
    radii = measured.window.probe.radii
    sizes = np.abs(measured.values)
    for rows, face, label in ((measured.values > 0, BLACK, "data"), (measured.values < 0, "white", "negative data")):
        if rows.any():
            ax.errorbar(
                radii[rows], sizes[rows], measured.errors[rows], fmt="o", color=BLACK, mfc=face, ms=4, label=label
            )
    ax.set_yscale("log")
    ax.set_ylim(bottom=np.maximum(sizes, measured.errors).min() / 4)


def correlation(measured: MeasuredProfile) -> Figure:
    """The correlation between the bins."""
    figure, (ax,) = panels(size=(4.8, 3.9))
    radii = measured.window.probe.radii
    matrix = measured.covariance / np.outer(measured.errors, measured.errors)
    image = ax.imshow(matrix, origin="lower", cmap="RdBu_r", vmin=-1, vmax=1)
    ticks = np.arange(0, len(radii), 1 + len(radii) // 7)
    names = [f"{radius:.3g}" for radius in radii[ticks]]
    ax.set_xticks(ticks, names)
    ax.set_yticks(ticks, names)
    label = f"radius [{_RADII[measured.window.unit]}]"
    ax.set(xlabel=label, ylabel=label)
    figure.colorbar(image, label="correlation")
    return figure


def enclosed_gas(enclosed: EnclosedGas, fit: GasPosterior) -> Figure:
    """The gas fraction against radius, beside the cosmic one. It is hatched where it is mostly prior."""
    figure, (ax,) = panels(size=(5.8, 4.3))
    radii = enclosed.radii_r500
    ax.fill_between(radii, enclosed.low, enclosed.high, color=BLUE, alpha=0.25, linewidth=0, label="68%")
    if enclosed.mostly_prior.any():
        hatched = ax.fill_between(radii, enclosed.low, enclosed.high, enclosed.mostly_prior.tolist(), hatch="//")
        hatched.set(facecolor="none", edgecolor=BLUE, linewidth=0, alpha=0.5, label="error mostly prior")
    ax.plot(radii, enclosed.fraction, color=BLUE)
    ax.axhline(enclosed.cosmic, color="0.4", linestyle="--", label=r"cosmic, $\Omega_b / \Omega_m$")
    ax.errorbar(1, fit.parameters["f_gas"].value, fit.f_gas_err, fmt="o", color=BLACK, label=_f_gas(fit))
    best = enclosed.best
    label = f"best measured, {with_error(best.value, best.error)}"
    ax.errorbar(enclosed.best_radius_r500, best.value, best.error, fmt="s", color=RED, mfc="none", label=label)

    ax.set_xscale("log")
    ax.set_xticks([0.5, 1, 2, 4])
    ax.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlabel(r"$r / R_{500}$")
    ax.set_ylabel(r"$M_\mathrm{gas}(<r)\ /\ M_\mathrm{total}(<r)$")
    ax.set_ylim(bottom=min(0, enclosed.low.min()))
    ax.legend(frameon=False, fontsize="small")
    return figure


def corner_plot(fit: GasPosterior) -> Figure:
    """The main parameters against each other, with contours at 68% and 95%. The chain's file has them all."""
    import corner

    main = [name for name in _IN_THE_CORNER if name in fit.parameters]
    names = [*main, *(name for name in fit.parameters if name not in main)][:_CORNER_PANELS]
    samples = np.column_stack([fit.samples[name] for name in names])
    size = 1.0 + 1.5 * len(names)
    figure = Figure(figsize=(size, size))
    corner.corner(
        samples,
        fig=figure,
        labels=[f"${latex_label(name)}$" for name in names],
        range=[0.995] * len(names),
        levels=_CONTOURS,
        smooth=1.0,
        color=BLUE,
        plot_datapoints=False,
        plot_density=False,
        fill_contours=True,
        max_n_ticks=3,
        quiet=True,
    )
    figure.axes[0].set_title(_f_gas(fit), fontsize="medium", loc="left")
    return figure


def _f_gas(fit: GasPosterior) -> str:
    f_gas = fit.parameters["f_gas"]
    return rf"$f_\mathrm{{gas}}$ = {with_error(f_gas.value, f_gas.error)}"
