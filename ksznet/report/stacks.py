"""Figures of a stack, drawn from its typed result."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, groupby
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ksznet.analysis.stacking.result import PlainMean, SampleResult, SplitResult, StackResult
from ksznet.physics.constants import Array
from ksznet.report.names import null_name
from ksznet.report.style import BLACK, BLUE, COLOURS, GREEN, MARKERS, RED, literal, panels, zero_line
from ksznet.sky.cmb_spectrum import cmb_template
from ksznet.sky.filters import HighPass
from ksznet.stats.rounding import with_error

_RADIUS = {"theta500": r"$\theta / \theta_{500}$", "arcmin": r"$\theta$ [arcmin]", "deg": r"$\theta$ [deg]"}
_STAGGER = 0.012  # of the largest radius, between the points of several stacks


class _Curve(NamedTuple):
    """Points with errors, the labels of their axes, and any model of them."""

    radii: Array
    values: Array
    errors: Array
    x_label: str
    y_label: str
    model: Array | None = None


def all_figures(result: StackResult) -> Iterator[tuple[str, Figure]]:
    """Each figure that the result has the numbers for, with its name."""
    yield "profile", profile(result)
    if result.nulls:
        yield "nulls", null_tests(result)
    if result.image is not None:
        yield "image", stacked_image(result)
    if result.high_pass:
        yield "filter", filter_response(result.high_pass)
    if result.thermal or (result.probe != "profile" and not result.is_plain):
        yield "thermal", thermal(result)
    by_split = groupby(result.splits, key=lambda part: (part.column, part.within and part.within.column))
    for number, (_, parts) in enumerate(by_split, start=1):
        yield "splits" if number == 1 else f"splits_{number}", split_profiles(result, list(parts))


def profile(result: StackResult) -> Figure:
    """The stack with the fitted gas model: Figure 7 of Tanimura et al."""
    figure, (ax,) = panels()
    _points(ax, _curve(result, result, result.is_plain), color=BLACK, label=f"{result.n_objects:,} objects")
    if result.model_profile_uk is not None:
        ax.plot(result.radii, result.model_profile_uk, color=RED, label=f"fit{_f_gas(result)}")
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


def split_profiles(result: StackResult, parts: Sequence[SplitResult]) -> Figure:
    """The parts of one split with their models. Apertures are in the field's form: normalised, and logarithmic."""
    curves = [_normalised(result, part) or _curve(result, part, result.is_plain) for part in parts]
    figure, (ax,) = panels(size=(5.2, 3.5 + 0.2 * len(parts)))
    _staggered(ax, [f"{literal(part.label)}{_f_gas(part)}" for part in parts], curves)
    ax.legend(frameon=False, fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1))
    if all(part.thumbstack and (part.thumbstack.profile > 0).all() for part in parts):
        lowest = min(curve.values.min() for curve in curves)
        ax.set(yscale="log", ylim=(lowest / 3, 3 * max(curve.values.max() for curve in curves)))
    return figure


def thermal(result: StackResult) -> Figure:
    """The plain mean in each band, which is thermal SZ and dust, and beside it any profile of Compton y."""
    found = result.thermal
    if found is None:
        return _several(["thermal SZ and dust"], [_curve(result, result, plain=True)])

    figure, axes = panels(columns=2 if found.compton_y else 1)
    names = [f"band {number}" for number in range(1, len(found.bands) + 1)]
    if found.frequencies_ghz is not None:
        names = [f"{ghz:g} GHz" for ghz in found.frequencies_ghz]
    _staggered(axes[0], names, [_mean_curve(result, band, result.profile_unit) for band in found.bands])
    axes[0].set_title(f"thermal SZ and dust, at a beam of {found.beam_arcmin:.2g}′", fontsize="medium")
    if found.compton_y:
        _points(axes[1], _mean_curve(result, found.compton_y, result.profile_unit.replace("µK", "y")), color=BLACK)
        axes[1].set_title("thermal SZ, without the dust", fontsize="medium")
    return figure


def comparison(results: Mapping[str, StackResult], plain: bool) -> Figure:
    """Several stacks, or their `plain` means, on one plot: Figure 5 of Tanimura et al."""
    return _several(
        list(map(literal, results)), [_curve(result, result, plain)._replace(model=None) for result in results.values()]
    )


def null_tests(result: StackResult) -> Figure:
    """The stack beside each null test: Figure 6 of Tanimura et al."""
    n_tests = len(result.nulls)
    figure, axes = panels(rows=(n_tests + 1) // 2, columns=min(n_tests, 2), size=(4.4, 3.1))
    for ax, (name, test) in zip(axes, result.nulls.items(), strict=False):
        _points(ax, _curve(result, result, result.is_plain), color=BLACK, label="data")
        label = f"{null_name(name)}, p = {test.p_value:.2f}"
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


def gas_fractions(estimates: Mapping[str, Mapping[str, Any]]) -> Figure:
    """Several estimates of `f_gas` and `f_gas_err`, by name, each beside its `injected_f_gas`."""
    figure, (ax,) = panels(size=(6.2, 1.2 + 0.4 * len(estimates)))
    keys = ("f_gas", "f_gas_err", "injected_f_gas")
    values, errors, truths = np.array([[row[key] for key in keys] for row in estimates.values()], float).T
    names = [literal(name) + " (withheld)" * (row["f_gas"] is None) for name, row in estimates.items()]
    ax.plot(truths, names, "|", color=BLUE, markersize=18, markeredgewidth=2, label="truth")
    ax.errorbar(values, names, xerr=errors, fmt="o", color=BLACK, capsize=3, label="fit")
    ax.set(xlabel=r"$f_\mathrm{gas}$", xlim=(min(0, ax.get_xlim()[0]), None), ylim=(len(values) - 0.5, -0.5))
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return figure


def stacked_image(result: StackResult) -> Figure:
    """The stack in two dimensions."""
    assert result.image is not None and result.reach is not None
    figure, (ax,) = panels(size=(4.9, 4.0))
    image = result.image
    if result.probe != "profile":  # apertures are blind to the CMB's gradient, which would hide the gas
        image = image - _plane(image)
        ax.set_title("less the plane that fits its rim", fontsize="medium")
    limit = float(np.nanmax(np.abs(image)))
    extent = (-result.reach, result.reach, -result.reach, result.reach)
    shown = ax.imshow(image, origin="lower", extent=extent, cmap="RdBu_r", vmin=-limit, vmax=limit)
    map_unit = result.profile_unit.split()[0]  # the image is of the map itself, whatever the probe
    figure.colorbar(shown, label=_quantity(map_unit, result.is_plain))
    ax.set(xlabel=f"east, {_RADIUS[result.radii_unit]}", ylabel=f"north, {_RADIUS[result.radii_unit]}")
    return figure


def filter_response(high_pass: HighPass) -> Figure:
    """The high-pass filter, and what it leaves of the CMB: Figure 4 of Tanimura et al."""
    ell = np.arange(2, int(4 * high_pass.high))
    power = ell * (ell + 1) / (2 * np.pi) * cmb_template(ell)
    figure, (top, bottom) = panels(rows=2, columns=1, size=(5.2, 2.1), sharex=True)
    top.plot(ell, high_pass(ell), color=BLUE)
    top.set(ylabel="filter")
    bottom.plot(ell, power, color=BLACK, label="CMB")
    bottom.plot(ell, power * high_pass(ell) ** 2, "--", color=RED, label="filtered")
    bottom.set(xlabel=r"multipole $\ell$", ylabel=r"$D_\ell$ [µK²]")
    bottom.legend(frameon=False)
    return figure


def _plane(image: Array) -> Array:
    """The a + b x + c y that fits a square image outside its inscribed circle."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in image.shape), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y], axis=-1)
    rim = (np.hypot(x, y) > 1) & np.isfinite(image)
    coefficients, *_ = np.linalg.lstsq(terms[rim], image[rim], rcond=None)
    return terms @ coefficients


def _curve(result: StackResult, sample: SampleResult, plain: bool) -> _Curve:
    """The velocity-weighted profile or the `plain` mean of a `sample`, which is `result` or one of its splits."""
    if plain and sample.unweighted:
        return _mean_curve(result, sample.unweighted, result.profile_unit)
    assert sample.profile_uk is not None and sample.covariance is not None
    errors = np.sqrt(np.diag(sample.covariance))
    y_label = _quantity(result.profile_unit, plain=False)
    return _Curve(result.radii, sample.profile_uk, errors, _RADIUS[result.radii_unit], y_label, sample.model_profile_uk)


def _mean_curve(result: StackResult, mean: PlainMean, unit: str) -> _Curve:
    errors = np.sqrt(np.diag(mean.covariance))
    return _Curve(result.radii, mean.profile, errors, _RADIUS[result.radii_unit], _quantity(unit, plain=True))


def _normalised(result: StackResult, sample: SampleResult) -> _Curve | None:
    """The curve in ThumbStack's normalisation, if the `sample` has that."""
    if sample.thumbstack is None:
        return None
    curve = _curve(result, sample, plain=False)
    factors = sample.thumbstack.profile / curve.values
    return curve._replace(
        values=sample.thumbstack.profile,
        errors=np.abs(factors) * curve.errors,
        y_label=rf"$T_\mathrm{{kSZ}}$ [{result.profile_unit}]",
        model=None if curve.model is None else factors * curve.model,
    )


def _f_gas(sample: SampleResult) -> str:
    """The end of a label that gives the sample's f_gas, if it has one."""
    if sample.f_gas is None or sample.f_gas_err is None:
        return ""
    return rf": $f_\mathrm{{gas}}$ = {with_error(sample.f_gas, sample.f_gas_err)}"


def _quantity(unit: str, plain: bool) -> str:
    if unit == "y":
        return "mean Compton $y$"
    if unit.startswith("y "):
        return f"mean Compton $Y$ [{unit.removeprefix('y ')}]"
    return rf"{'mean' if plain else 'velocity-weighted'} $\Delta T$ [{unit}]"


def _several(labels: Sequence[str], curves: Sequence[_Curve]) -> Figure:
    figure, (ax,) = panels()
    _staggered(ax, labels, curves)
    return figure


def _staggered(ax: Axes, labels: Sequence[str], curves: Sequence[_Curve]) -> None:
    middle = (len(curves) - 1) / 2
    for i, (label, curve, colour, marker) in enumerate(zip(labels, curves, cycle(COLOURS), cycle(MARKERS))):
        radii = curve.radii + _STAGGER * curve.radii.max() * (i - middle)
        _points(ax, curve._replace(radii=radii), color=colour, marker=marker, label=label)
        if curve.model is not None:
            ax.plot(radii, curve.model, color=colour, linewidth=1)
    ax.legend(frameon=False, fontsize="small")


def _points(ax: Axes, curve: _Curve, marker: str = "o", **style: Any) -> None:
    ax.errorbar(curve.radii, curve.values, curve.errors, fmt=marker, markersize=4, capsize=2, **style)
    ax.set(xlabel=curve.x_label, ylabel=curve.y_label)
    zero_line(ax)
