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
    return series({"momentum": (curve.radii, curve.values, curve.errors)}, SEPARATION, r"$\hat p$ [µK]")


def series(*arguments: Series | str, log_x: bool = False, y_range: tuple[float, float] | None = None) -> Figure:
    """Panels side by side. Each takes three arguments: its series, and the labels of x and y."""
    figure, axes = panels(1, len(arguments) // 3)
    for ax, lines, x_label, y_label in zip(axes, arguments[::3], arguments[1::3], arguments[2::3], strict=True):
        assert isinstance(lines, Mapping)
        for i, ((label, (x, y, errors)), colour, marker) in enumerate(
            zip(lines.items(), cycle(COLOURS), cycle(MARKERS))
        ):
            shift = 0 if log_x else 0.006 * np.ptp(x) * (i - (len(lines) - 1) / 2)
            ax.errorbar(
                x + shift, y, errors, marker=marker, color=colour, markersize=4, linewidth=1, capsize=2, label=label
            )
        ax.set(xscale="log" if log_x else "linear", ylim=y_range)
        _finish(ax, str(x_label), str(y_label))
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
