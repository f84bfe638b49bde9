"""Figures of the pairwise estimator and of the studies around it."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ksznet.analysis.pairwise import PairwiseCurve
from ksznet.physics.constants import Array
from ksznet.report.style import BLACK, BLUE, COLOURS, MARKERS, RED, panels, zero_line

Series = Mapping[str, tuple[Array, Array, Array | None]]  # label → x, y and the errors of y
Panel = tuple[Series, str, str]  # with the labels of x and y
SEPARATION, V12 = r"$r$ [Mpc/$h$]", r"$v_{12}$ [km/s]"


def velocity(
    curve: PairwiseCurve, label: str, theory: Array, bias: float | None, truth: PairwiseCurve | None
) -> Figure:
    figure, (ax,) = panels()
    ax.errorbar(curve.radii, curve.values, curve.errors, fmt="o", color=BLACK, markersize=4, capsize=2, label=label)
    if truth:
        ax.plot(truth.radii, truth.values, "-.", color=BLUE, label="true velocities")
    ax.plot(curve.radii, theory, color=RED, label=f"linear theory, b = {bias or 1:.2f}")
    _finish(ax, SEPARATION, V12)
    return figure


def momentum(curve: PairwiseCurve) -> Figure:
    return series(({"momentum": (curve.radii, curve.values, curve.errors)}, SEPARATION, r"$\hat p$ [µK]"))


def series(*contents: Panel, log_x: bool = False) -> Figure:
    """Panels side by side."""
    figure, axes = panels(1, len(contents))
    for ax, (lines, x_label, y_label) in zip(axes, contents, strict=True):
        for i, (label, colour, marker) in enumerate(zip(lines, cycle(COLOURS), cycle(MARKERS))):
            x, y, errors = lines[label]
            shift = 0 if log_x else 0.006 * np.ptp(x) * (i - (len(lines) - 1) / 2)
            style = {"marker": marker, "color": colour, "markersize": 4, "linewidth": 1, "capsize": 2, "label": label}
            ax.errorbar(x + shift, y, errors, **style)  # type: ignore[arg-type]
        ax.set(xscale="log" if log_x else "linear")
        _finish(ax, x_label, y_label)
    return figure


def importance(shares: Mapping[str, float]) -> Figure:
    figure, (ax,) = panels()
    ax.barh(list(shares), list(shares.values()), color=BLUE)
    ax.set(xlabel="share of the trees' gain")
    return figure


def _finish(ax: Axes, x_label: str, y_label: str) -> None:
    ax.set(xlabel=x_label, ylabel=y_label)
    zero_line(ax)
    ax.legend(frameon=False)
