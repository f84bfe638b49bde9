"""A stack's result in a few sentences."""

import re
from collections import defaultdict

import numpy as np

from ksznet.analysis.stacking.comparison import Comparison
from ksznet.analysis.stacking.result import PlainMean, StackResult
from ksznet.report.gas_summary import gas_sentences
from ksznet.report.names import null_name
from ksznet.stats.rounding import with_error

_LIKE_A_VELOCITY = re.compile(r"^(input_)?v|vel|los|(?<!s)pec|km.?s", re.IGNORECASE)


def summary(result: StackResult) -> str:
    """What was found, what is withheld and why, and how the null tests went."""
    if result.is_plain and result.unweighted:
        sentences = [*_plain_mean(result, result.unweighted), _why_plain(result)]
    else:
        sentences = _detection(result)

    if result.thermal and result.thermal.compton_y and result.thermal.compton_y.snr is not None:
        sentences.append(f"Without the dust, the thermal SZ has S/N = {result.thermal.compton_y.snr:.1f}.")

    failed = [null_name(name) for name, test in result.nulls.items() if not test.passed]
    if failed:
        sentences.append(f"Null tests FAILED: {', '.join(failed)}.")
    elif len(result.nulls) == 1:
        sentences.append("The null test passes.")
    elif result.nulls:
        sentences.append(f"All {len(result.nulls)} null tests pass.")
    return " ".join(sentences)


def comparison_summary(compared: Comparison) -> str:
    """Each stack's S/N."""
    sentences = ["These are the plain means."] if compared.plain else []
    for name, headline in compared.stacks.items():
        sentences.append(f"{name}: no S/N." if headline.snr is None else f"{name}: S/N = {headline.snr:z.1f}.")
    return " ".join(sentences)


def _detection(result: StackResult) -> list[str]:
    against_zero = f"χ² against zero is {result.chi2:.1f} for {result.dof} bins (p = {result.p_value:.2g})"
    sentences = [f"The stack of {result.n_objects:,} objects has S/N = {result.snr:z.1f}; {against_zero}."]
    if result.f_gas is not None and result.f_gas_err is not None:
        injected = "" if result.injected_f_gas is None else f" (injected: {result.injected_f_gas:g})"
        sentences.append(f"It gives f_gas = {with_error(result.f_gas, result.f_gas_err)}{injected}.")
    if result.withheld:
        sentences.append(f"There is no f_gas, because {result.withheld}.")
    elif result.posterior:
        sentences += gas_sentences(result.posterior)
    elif result.reduced_chi2 is not None:
        sentences.append(f"The shape was held fixed, and fits with a reduced χ² of {result.reduced_chi2:.1f}.")
    return sentences + _weighed_parts(result) + _withheld_parts(result)


def _weighed_parts(result: StackResult) -> list[str]:
    """The f_gas of each part of the sample that has one."""
    found = [
        f"{with_error(part.f_gas, part.f_gas_err)} for {part.label}"
        for part in result.splits
        if part.f_gas is not None and part.f_gas_err is not None
    ]
    return [f"The parts have f_gas = {'; '.join(found)}."] if found else []


def _withheld_parts(result: StackResult) -> list[str]:
    """Why parts of the sample have no f_gas, where that is not the whole sample's reason."""
    labels = defaultdict(list)
    for part in result.splits:
        if part.withheld and part.withheld != result.withheld:
            labels[part.withheld].append(part.label)
    return [f"There is no f_gas for {' or '.join(own)}, because {reason}." for reason, own in labels.items()]


def _plain_mean(result: StackResult, mean: PlainMean) -> list[str]:
    combination = np.zeros(len(mean.profile))
    combination[0] = 1
    where = "in the first bin"
    if mean.free_level and len(combination) > 1:
        combination[-1] = -1
        where += " less the last"
    value = combination @ mean.profile
    error = np.sqrt(abs(combination @ mean.covariance @ combination))
    unit = "in Compton y" if result.profile_unit == "y" else result.profile_unit
    sentences = [f"The plain mean of {result.n_objects:,} objects, {where}, is {value:.3g} ± {error:.2g} {unit}."]
    if mean.free_level:
        sentences.append("The zero level is arbitrary, so only differences between bins are tested.")
    if result.high_pass:
        scales = f"ℓ = {result.high_pass.low:g}–{result.high_pass.high:g}"
        sentences.append(
            f"The filter takes out the scales below {scales}, the signal's too; stack.filter=null keeps them."
        )

    if mean.chi2 is None:
        sentences.append("There is no S/N and no null test, which need noise, and two bins if the zero level is free.")
    else:
        sentences.append(f"S/N = {mean.snr:.1f} (χ² = {mean.chi2:.1f}, dof = {mean.dof}, p = {mean.p_value:.2g}).")
    return sentences


def _why_plain(result: StackResult) -> str:
    if result.profile_unit.startswith("y"):
        return "A Compton-y map holds no kSZ, so no velocities are used."
    names: list[str] = []
    if result.objects is not None:
        names = [name for name in result.objects.extra if _LIKE_A_VELOCITY.search(name)]
        names += ["v_true"] if result.objects.v_true is not None else []
    column = " or ".join(f"'{name}'" for name in names) or "a column"
    return (
        "The catalogue has no v_los, so there is no kSZ stack and no f_gas; "
        f"if {column} holds its velocities, name it with catalog.columns.v_los=COLUMN."
    )
