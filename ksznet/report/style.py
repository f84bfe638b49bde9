"""What all figures share: a colour-blind-safe palette (Okabe & Ito), one size, and PNG with PDF."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ksznet.io.files import atomic

BLACK, BLUE, RED, GREEN, ORANGE, PURPLE, SKY = (
    "#000000",
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
)
COLOURS = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY, BLACK)
MARKERS = "osD^v<>"


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (5.2, 3.7), **options: object
) -> tuple[Figure, list[Axes]]:
    """A figure with a grid of axes, each `size` inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = list(np.ravel(figure.subplots(rows, columns, **options)))  # type: ignore[call-overload]
    for ax in axes:
        ax.tick_params(direction="in", top=True, right=True)
    return figure, axes


def zero_line(ax: Axes) -> None:
    """Draw y = 0 behind the data."""
    ax.axhline(0, color="0.6", linewidth=0.8, zorder=0)


def literal(text: str) -> str:
    """A user's text, kept from matplotlib's mathematics and from its rule that hides labels starting with _."""
    return " " * text.startswith("_") + text.replace("$", r"\$")


def save(figure: Figure, *paths: Path) -> None:
    """Write a figure to each path, in the format of its suffix."""
    for path in paths:
        with atomic(path) as scratch:
            figure.savefig(scratch, dpi=150)
        figure.set_layout_engine("none")  # the first file has settled the layout
