"""This module chooses the likelihood of the graded labels, and the step between grades."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from stsjax.config import AUTO
from stsjax.data.label_range import USUAL_STEPS, LabelRange
from stsjax.errors import CellError, InputError
from stsjax.model import grades
from stsjax.model.likelihoods import LIKELIHOODS, Bernoulli, Censored, Gaussian, Ordinal

# These are the thresholds of `auto`. Labels at the two ends lie on every step, so they are evidence of none.
MIN_PASS_FAIL = 30  # This many labels, all at the two ends, imply pass/fail.
MIN_ZERO_ONE = 10  # Fewer suffice if the range is one point wide, which itself suggests pass/fail.
MIN_ON_STEPS = 30  # This many labels between the ends, all on one usual step, imply that step.
MIN_PILED = 0.25  # This share of labels at the ends implies censoring.
MAX_STEPS = 25  # With more steps than this in the range, rounding is negligible beside the noise.


class Choice(NamedTuple):
    name: str
    step: float | None  # the stated or inferred step, in each question's own points
    reason: str = ""  # why `auto` chose this, if it had a choice

    def __str__(self) -> str:
        return (
            f"The likelihood is {self.name}, since {self.reason}. "
            "To choose another, use --likelihood (likelihood in Python)."
        )


class Labels(NamedTuple):
    """This holds graded labels on the unit scale, with the scale that each was given on."""

    unit: Float[np.ndarray, " pair"]  # from 0 to 1
    span: Float[np.ndarray, " pair"]  # the points between the lowest and the highest grade of its question
    range: LabelRange

    @classmethod
    def of(cls, label: np.ndarray, max_points: np.ndarray, label_range: LabelRange) -> "Labels":
        return cls(label_range.to_unit(label), label_range.spans(max_points), label_range)

    @property
    def at_ends(self) -> Bool[np.ndarray, " pair"]:
        return (self.unit == 0) | (self.unit == 1)

    def on(self, step: float) -> Bool[np.ndarray, " pair"]:
        return grades.are_grades(self.unit, step / self.span)

    def usual_step(self) -> float | None:
        """Return the coarsest usual step that every label lies on, or None if there is none."""
        return next((step for step in USUAL_STEPS if self.on(step).all()), None)


def choose(labels: Labels, name: str, step: float | None) -> Choice:
    """Choose a likelihood for `auto`, or check that the named likelihood can produce the labels."""
    if name == AUTO:
        return _automatic(labels, step)
    if name != Gaussian.name and not labels.range.bounded:
        raise InputError(
            f"The likelihood {name!r} needs the lowest and the highest possible label. "
            "State them with --range LOW HIGH (label_range in Python)."
        )
    if name == Ordinal.name and step is None and (not len(labels.unit) or not (step := labels.usual_step())):
        raise InputError(
            "The likelihood 'ordinal' needs the step between two grades, and the labels do not show it. "
            "State it with --step (step in Python), or use the likelihood 'censored'."
        )
    try:
        check_labels(labels, name, step)
    except CellError as error:  # Its row number counts these labels, and not the user's rows.
        raise InputError(f"In one row {error.fault}") from None
    return Choice(name, step)


def check_labels(labels: Labels, name: str, step: float | None) -> None:
    """Refuse the first label that the named likelihood cannot give. Rows with NaN have no label."""
    if name == AUTO or (name == Ordinal.name and step is None):
        return
    likelihood = LIKELIHOODS[name]().with_step(None if step is None else step / labels.span)
    if len(wrong := np.flatnonzero(~likelihood.allows(labels.unit) & ~np.isnan(labels.unit))):
        row, low = int(wrong[0]), labels.range.low
        wanted = f"in steps of {step:g}" if name == Ordinal.name else f"{low:g} or {low + labels.span[row]:g}"
        raise CellError(
            row,
            "label",
            f"the label is {low + labels.unit[row] * labels.span[row]:g}, and under the likelihood {name!r} "
            f"labels are {wanted}. Correct it, or use the likelihood 'censored'.",
        )


def _automatic(labels: Labels, step: float | None) -> Choice:
    count, between = len(labels.unit), np.sum(~labels.at_ends)
    widest = labels.span.max() if count else labels.range.high - labels.range.low
    if not labels.range.bounded:
        return Choice(Gaussian.name, step, "the range of the labels is not known")
    # Where maximum points differ, the labelled questions may have two grades and others more.
    only_ends = not between and bool(np.all(labels.span == labels.range.high - labels.range.low))
    if step is not None and step >= widest and only_ends:
        return Choice(Bernoulli.name, step, f"steps of {step:g} leave two grades")
    if not count:
        return Choice(Gaussian.name, step)

    ruled_out = ""
    if step is None:
        if not np.ptp(labels.unit):
            return Choice(Gaussian.name, None, "no two labels differ")
        if only_ends and count >= (MIN_ZERO_ONE if widest == 1 else MIN_PASS_FAIL):
            return Choice(Bernoulli.name, None, "every label is the lowest or the highest grade")
        if between >= MIN_ON_STEPS and (found := labels.usual_step()) and widest <= MAX_STEPS * found:
            return Choice(Ordinal.name, found, f"every label is on steps of {found:g}")
    elif not labels.on(step).all():
        ruled_out = f"some labels are off the steps of {step:g}, and "
    elif widest <= MAX_STEPS * step:
        return Choice(Ordinal.name, step, f"grades come in steps of {step:g}")
    if np.mean(labels.at_ends) >= MIN_PILED:
        return Choice(Censored.name, step, f"{ruled_out}many labels are at an end of the range")
    return Choice(Gaussian.name, step, f"{ruled_out}few labels are at an end of the range")
