"""The figure that shows how like its survey a twin is, and the calibration that it gave."""

from itertools import cycle, groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ksznet.analysis.twin.twin import Twin
from ksznet.report.style import BLACK, BLUE, COLOURS, panels

_K_TICKS = (0.02, 0.05, 0.1, 0.2)


def twin_figure(twin: Twin) -> Figure:
    """The data's and the twin's n(z) and power side by side, and the slope and r by redshift."""
    figure, (density, power, calibration) = panels(1, 3, (4.0, 3.4))
    for label, clustering, style in (("data", twin.data, "o"), ("twin", twin.mock, "-")):
        colour = BLACK if label == "data" else BLUE
        density.plot(clustering.z, clustering.density, style, color=colour, markersize=4, label=label)
        power.plot(clustering.k, np.multiply(clustering.k, clustering.power), style, color=colour, markersize=4)
    density.set(xlabel="redshift", ylabel=r"$n(z)$ [$h^3$/Mpc$^3$]", ylim=(0, None))
    density.ticklabel_format(axis="y", scilimits=(0, 0), useMathText=True)
    density.legend(frameon=False)
    power.set(xlabel=r"$k$ [$h$/Mpc]", ylabel=r"$k\,P(k)$ [Mpc$^2$/$h^2$]", xscale="log", ylim=(0, None))
    power.set_xticks(_K_TICKS, labels=map(str, _K_TICKS))
    power.minorticks_off()
    _calibration(calibration, twin)
    return figure


def _calibration(ax: Axes, twin: Twin) -> None:
    classes = groupby(twin.calibration.bins, key=lambda part: part.sigma_z_range)
    for ((low, _), members), colour in zip(classes, cycle(COLOURS)):
        bins = list(members)
        z = [part.z for part in bins]
        kind = "spectroscopic" if low == 0 else rf"$\sigma_z/(1+z) \approx$ {bins[0].sigma_z:.2g}"
        slopes = [part.slope for part in bins]
        errors = [part.slope_err for part in bins]
        ax.errorbar(z, slopes, errors, fmt="o-", color=colour, markersize=4, capsize=2, label=f"slope, {kind}")
        ax.plot(z, [part.r for part in bins], "s--", color=colour, markersize=4, label=f"r, {kind}")
    ax.set(xlabel="redshift", ylabel="on the twin", ylim=(0, None))
    ax.legend(frameon=False, fontsize="small")
