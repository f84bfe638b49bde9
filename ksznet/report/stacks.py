"""Figures of a stack, drawn from the keys of its result."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ksznet.analysis.stack import Stack
from ksznet.physics.constants import Array
from ksznet.physics.theory import cmb_spectrum
from ksznet.report.style import BLACK, BLUE, COLOURS, GREEN, MARKERS, RED, literal, panels, zero_line

Result = Mapping[str, Any]
_RADIUS = {"theta500": r"$\theta / \theta_{500}$", "arcmin": r"$\theta$ [arcmin]", "deg": r"$\theta$ [deg]"}


def all_figures(result: Result, stack: Stack, image: Array | None) -> Iterator[tuple[str, Figure]]:
    yield "profile", profile(result, stack.catalog.provenance.r)
    if result["nulls"]:
        yield "nulls", null_tests(result)
    if image is not None:
        yield "image", stacked_image(image, stack.settings.probe.edges[-1], result["radii_unit"])
    if stack.settings.high_pass:
        yield "filter", filter_response(stack)
    if result["splits"]:
        yield (
            "splits",
            several({f"{s['low']:.3g} ≤ {s['column']} < {s['high']:.3g}": {**result, **s} for s in result["splits"]}),
        )


def profile(result: Result, r: float | None) -> Figure:
    """The stack with the fitted gas model: Figure 7 of Tanimura et al."""
    figure, (ax,) = panels()
    _points(ax, result, color=BLACK, label=f"{result['n_objects']:,} objects")
    if "model_profile_uk" in result:
        fit = result["estimators"]["profile"]
        label = rf"fit: $f_\mathrm{{gas}}$ = {fit.f_gas:.3f} ± {fit.f_gas_err:.3f}"
        ax.plot(result["radii"], result["model_profile_uk"], color=RED, label=label)
        if r and r < 1:
            ax.plot(
                result["radii"],
                result["model_profile_uk"] / r,
                "--",
                color=RED,
                label="the same with perfect velocities",
            )
    if "injected_profile_uk" in result:
        label = rf"injected: $f_\mathrm{{gas}}$ = {result['injected_f_gas']:g}"
        ax.plot(result["radii"], result["injected_profile_uk"], "-.", color=BLUE, label=label)
    ax.legend(frameon=False)
    return figure


def several(results: Mapping[str, Result]) -> Figure:
    """Several stacks on one plot: their Figure 5."""
    figure, (ax,) = panels()
    for i, ((name, result), colour, marker) in enumerate(zip(results.items(), cycle(COLOURS), cycle(MARKERS))):
        shift = 0.012 * np.max(result["radii"]) * (i - (len(results) - 1) / 2)
        _points(ax, result, shift, color=colour, marker=marker, label=literal(name))
    ax.legend(frameon=False)
    return figure


def null_tests(result: Result) -> Figure:
    """The stack beside each null test: their Figure 6."""
    tests = result["nulls"]
    figure, axes = panels(-(-len(tests) // 2), min(len(tests), 2), (4.4, 3.1), sharey=True)
    for ax, (name, test) in zip(axes, tests.items(), strict=False):
        _points(ax, result, color=BLACK, label="data")
        low, high = test["profile"] - test["errors"], test["profile"] + test["errors"]
        ax.fill_between(result["radii"], low, high, color=GREEN, alpha=0.3, linewidth=0)
        ax.plot(
            result["radii"], test["profile"], color=GREEN, label=f"{name.replace('_', ' ')}, p = {test['p_value']:.2f}"
        )
        ax.legend(frameon=False, loc="lower right")
    for ax in axes[len(tests) :]:
        ax.set_visible(False)
    return figure


def gas_fractions(estimates: Mapping[str, Result], injected: float) -> Figure:
    """Several estimates of f_gas beside the true one."""
    figure, (ax,) = panels(size=(5.6, 2.4))
    values, errors = ([row[name] for row in estimates.values()] for name in ("f_gas", "f_gas_err"))
    ax.errorbar(values, list(estimates), xerr=errors, fmt="o", color=BLACK, capsize=3)
    ax.axvline(injected, color=BLUE, linestyle="-.", label="injected")
    ax.set(xlabel=r"$f_\mathrm{gas}$", xlim=(min(0, ax.get_xlim()[0]), None), ylim=(len(values) - 0.5, -0.5))
    ax.legend(frameon=False, loc="lower left")
    return figure


def stacked_image(image: Array, reach: float, unit: str) -> Figure:
    figure, (ax,) = panels(size=(4.9, 4.0))
    limit = float(np.nanmax(np.abs(image)))
    shown = ax.imshow(
        image, origin="lower", extent=(-reach, reach, -reach, reach), cmap="RdBu_r", vmin=-limit, vmax=limit
    )
    figure.colorbar(shown, label=r"velocity-weighted $\Delta T$ [µK]")
    ax.set(xlabel=f"east, {_RADIUS[unit]}", ylabel=f"north, {_RADIUS[unit]}")
    return figure


def filter_response(stack: Stack) -> Figure:
    """The high-pass filter, and what it leaves of the CMB: their Figure 4."""
    high_pass = stack.settings.high_pass
    assert high_pass is not None
    ell = np.arange(2, int(4 * high_pass.high))
    power = ell * (ell + 1) / (2 * np.pi) * cmb_spectrum(ell[-1], stack.catalog.cosmology)[2:]
    figure, (top, bottom) = panels(2, 1, (5.2, 2.1), sharex=True)
    top.plot(ell, high_pass(ell), color=BLUE)
    top.set(ylabel="filter")
    bottom.plot(ell, power, color=BLACK, label="CMB")
    bottom.plot(ell, power * high_pass(ell) ** 2, "--", color=RED, label="filtered")
    bottom.set(xlabel=r"multipole $\ell$", ylabel=r"$D_\ell$ [µK²]")
    bottom.legend(frameon=False)
    return figure


def _points(ax: Axes, result: Result, shift: float = 0.0, marker: str = "o", **style: Any) -> None:
    errors = np.sqrt(np.diag(result["covariance"]))
    ax.errorbar(
        np.add(result["radii"], shift), result["profile_uk"], errors, fmt=marker, markersize=4, capsize=2, **style
    )
    ax.set(xlabel=_RADIUS[result["radii_unit"]], ylabel=rf"velocity-weighted $\Delta T$ [{result['profile_unit']}]")
    zero_line(ax)
