"""Figures of a stack, drawn from its typed result."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ksznet.analysis.stacking.result import SampleResult, SplitResult, StackResult
from ksznet.physics.constants import Array
from ksznet.physics.cosmology import Cosmology
from ksznet.physics.theory import cmb_spectrum
from ksznet.report.style import BLACK, BLUE, COLOURS, GREEN, MARKERS, RED, literal, panels, zero_line
from ksznet.sky.filters import HighPass

_RADIUS = {"theta500": r"$\theta / \theta_{500}$", "arcmin": r"$\theta$ [arcmin]", "deg": r"$\theta$ [deg]"}
_STAGGER = 0.012  # of the largest radius, between the points of several stacks


class _Curve(NamedTuple):
    """Points with errors, and the labels of their axes."""

    radii: Array
    values: Array
    errors: Array
    x_label: str
    y_label: str


def all_figures(result: StackResult, cosmology: Cosmology) -> Iterator[tuple[str, Figure]]:
    """Each figure that the result has the numbers for, with its name."""
    yield "profile", profile(result)
    if result.nulls:
        yield "nulls", null_tests(result)
    if result.image is not None:
        yield "image", stacked_image(result)
    if result.high_pass:
        yield "filter", filter_response(result.high_pass, cosmology)
    if result.splits:
        curves = [_curve(result, split, result.is_plain) for split in result.splits]
        yield "splits", _several([_range(split) for split in result.splits], curves)


def profile(result: StackResult) -> Figure:
    """The stack with the fitted gas model: Figure 7 of Tanimura et al."""
    figure, (ax,) = panels()
    _points(ax, _curve(result, result, result.is_plain), color=BLACK, label=f"{result.n_objects:,} objects")
    if result.model_profile_uk is not None:
        fit = result.estimators["profile"]
        label = "fit" if fit.f_gas is None else rf"fit: $f_\mathrm{{gas}}$ = {fit.f_gas:.3f} ± {fit.f_gas_err:.3f}"
        ax.plot(result.radii, result.model_profile_uk, color=RED, label=label)
        r = result.velocities.r if result.velocities else None
        if r and r < 1:
            ax.plot(
                result.radii, result.model_profile_uk / r, "--", color=RED, label="the same with perfect velocities"
            )
    if result.injected_profile_uk is not None:
        label = rf"injected: $f_\mathrm{{gas}}$ = {result.injected_f_gas:g}"
        ax.plot(result.radii, result.injected_profile_uk, "-.", color=BLUE, label=label)
    ax.legend(frameon=False)
    return figure


def comparison(results: Mapping[str, StackResult], plain: bool) -> Figure:
    """Several stacks, or their `plain` means, on one plot: Figure 5 of Tanimura et al."""
    return _several(list(results), [_curve(result, result, plain) for result in results.values()])


def null_tests(result: StackResult) -> Figure:
    """The stack beside each null test: Figure 6 of Tanimura et al."""
    n_tests = len(result.nulls)
    figure, axes = panels(rows=(n_tests + 1) // 2, columns=min(n_tests, 2), size=(4.4, 3.1), sharey=True)
    for ax, (name, test) in zip(axes, result.nulls.items(), strict=False):
        _points(ax, _curve(result, result, result.is_plain), color=BLACK, label="data")
        label = f"{name.replace('_', ' ')}, p = {test.p_value:.2f}"
        if len(result.radii) == 1:
            ax.errorbar(result.radii, test.profile, test.errors, fmt="s", color=GREEN, capsize=2, label=label)
        else:
            low = test.profile - test.errors
            high = test.profile + test.errors
            ax.fill_between(result.radii, low, high, color=GREEN, alpha=0.3, linewidth=0)
            ax.plot(result.radii, test.profile, color=GREEN, label=label)
        ax.legend(frameon=False)
    for ax in axes[n_tests:]:
        ax.set_visible(False)
    return figure


def gas_fractions(estimates: Mapping[str, Mapping[str, float]], injected: float) -> Figure:
    """Several estimates of `f_gas` and `f_gas_err`, by name, beside the true value."""
    figure, (ax,) = panels(size=(5.6, 2.4))
    values = [estimate["f_gas"] for estimate in estimates.values()]
    errors = [estimate["f_gas_err"] for estimate in estimates.values()]
    ax.errorbar(values, list(estimates), xerr=errors, fmt="o", color=BLACK, capsize=3)
    ax.axvline(injected, color=BLUE, linestyle="-.", label="injected")
    ax.set(xlabel=r"$f_\mathrm{gas}$", xlim=(min(0, ax.get_xlim()[0]), None), ylim=(len(values) - 0.5, -0.5))
    ax.legend(frameon=False, loc="lower left")
    return figure


def stacked_image(result: StackResult) -> Figure:
    """The stack in two dimensions."""
    assert result.image is not None and result.reach is not None
    figure, (ax,) = panels(size=(4.9, 4.0))
    limit = float(np.nanmax(np.abs(result.image)))
    extent = (-result.reach, result.reach, -result.reach, result.reach)
    shown = ax.imshow(result.image, origin="lower", extent=extent, cmap="RdBu_r", vmin=-limit, vmax=limit)
    map_unit = result.profile_unit.split()[0]  # the image is of the map itself, whatever the probe
    figure.colorbar(shown, label=_quantity(map_unit, result.is_plain))
    ax.set(xlabel=f"east, {_RADIUS[result.radii_unit]}", ylabel=f"north, {_RADIUS[result.radii_unit]}")
    return figure


def filter_response(high_pass: HighPass, cosmology: Cosmology) -> Figure:
    """The high-pass filter, and what it leaves of the CMB: Figure 4 of Tanimura et al."""
    ell = np.arange(2, int(4 * high_pass.high))
    power = ell * (ell + 1) / (2 * np.pi) * cmb_spectrum(ell[-1], cosmology)[2:]
    figure, (top, bottom) = panels(rows=2, columns=1, size=(5.2, 2.1), sharex=True)
    top.plot(ell, high_pass(ell), color=BLUE)
    top.set(ylabel="filter")
    bottom.plot(ell, power, color=BLACK, label="CMB")
    bottom.plot(ell, power * high_pass(ell) ** 2, "--", color=RED, label="filtered")
    bottom.set(xlabel=r"multipole $\ell$", ylabel=r"$D_\ell$ [µK²]")
    bottom.legend(frameon=False)
    return figure


def _curve(result: StackResult, sample: SampleResult, plain: bool) -> _Curve:
    """The velocity-weighted profile or the `plain` mean of a `sample`, which is `result` or one of its splits."""
    values = sample.unweighted.profile if plain and sample.unweighted else sample.profile_uk
    covariance = sample.unweighted.covariance if plain and sample.unweighted else sample.covariance
    assert values is not None and covariance is not None
    return _Curve(
        radii=result.radii,
        values=values,
        errors=np.sqrt(np.diag(covariance)),
        x_label=_RADIUS[result.radii_unit],
        y_label=_quantity(result.profile_unit, plain),
    )


def _quantity(unit: str, plain: bool) -> str:
    if unit == "y":
        return "mean Compton $y$"
    if unit.startswith("y "):
        return f"mean Compton $Y$ [{unit.removeprefix('y ')}]"
    return rf"{'mean' if plain else 'velocity-weighted'} $\Delta T$ [{unit}]"


def _range(split: SplitResult) -> str:
    lower = f"{split.low:.3g} ≤ {split.column}"
    return f"{lower} < {split.high:.3g}" if split.high is not None and np.isfinite(split.high) else lower


def _several(names: Sequence[str], curves: Sequence[_Curve]) -> Figure:
    figure, (ax,) = panels()
    middle = (len(curves) - 1) / 2
    for i, (name, curve, colour, marker) in enumerate(zip(names, curves, cycle(COLOURS), cycle(MARKERS))):
        staggered = curve._replace(radii=curve.radii + _STAGGER * curve.radii.max() * (i - middle))
        _points(ax, staggered, color=colour, marker=marker, label=literal(name))
    ax.legend(frameon=False)
    return figure


def _points(ax: Axes, curve: _Curve, marker: str = "o", **style: Any) -> None:
    ax.errorbar(curve.radii, curve.values, curve.errors, fmt=marker, markersize=4, capsize=2, **style)
    ax.set(xlabel=curve.x_label, ylabel=curve.y_label)
    zero_line(ax)
