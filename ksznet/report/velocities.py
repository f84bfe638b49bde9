"""Figures of predicted velocities."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ksznet.physics.constants import Array
from ksznet.report.style import BLACK, BLUE, RED, panels
from ksznet.stats.scores import scores


def against_truth(models: Mapping[str, tuple[Array, Array]]) -> Figure:
    """Each model's (true, predicted) velocities: Figures 1 and 2 of Tanimura et al."""
    figure, axes = panels(1, len(models), (4.2, 4.2))
    for ax, (name, (true, predicted)) in zip(axes, models.items(), strict=True):
        _density(ax, true, predicted, 4 * max(true.std(), 1))
        ax.set(xlabel=r"true $v_\mathrm{los}$ [km/s]", ylabel=rf"{name} $v_\mathrm{{los}}$ [km/s]")
    return figure


def against_model(x_name: str, x: Array, y_name: str, y: Array) -> Figure:
    """Two models' velocities for the same clusters: their Figure 3."""
    figure, (ax,) = panels(size=(4.4, 4.4))
    _density(ax, x, y, 3.5 * max(x.std(), y.std(), 1))
    ax.set(xlabel=rf"{x_name} $v_\mathrm{{los}}$ [km/s]", ylabel=rf"{y_name} $v_\mathrm{{los}}$ [km/s]")
    return figure


def _density(ax: Axes, x: Array, y: Array, limit: float) -> None:
    edges, result = np.linspace(-limit, limit, 51), scores(y, x)
    counts = np.histogram2d(y, x, [edges, edges])[0]
    ax.imshow(
        np.where(counts > 0, counts, np.nan) ** 0.5,
        origin="lower",
        extent=(-limit, limit, -limit, limit),
        cmap="Blues",
        vmin=-1,
    )
    slope = result["slope_prediction_on_truth"]
    ax.plot(edges, edges, color=BLACK, linewidth=0.8, label="equal")
    ax.plot(edges, y.mean() + slope * (edges - x.mean()), "--", color=RED, label=f"fit, slope {slope:.2f}")
    ax.set(xlim=(-limit, limit), ylim=(-limit, limit))
    ax.legend(
        title=f"r = {result['r']:.3f}\nresidual {result['residual_kms']:.0f} km/s",
        loc="upper left",
        frameon=False,
        alignment="left",
    )
    top, right = ax.inset_axes((0, 1.01, 1, 0.12), sharex=ax), ax.inset_axes((1.01, 0, 0.12, 1), sharey=ax)
    for margin, values, orientation in ((top, x, "vertical"), (right, y, "horizontal")):
        margin.stairs(np.histogram(values, edges)[0], edges, fill=True, color=BLUE, alpha=0.5, orientation=orientation)  # type: ignore[arg-type]
        margin.set_axis_off()
