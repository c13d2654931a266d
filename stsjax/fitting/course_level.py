"""The prior for grading: one fit for each public course, and a level above them for a course to come.

Graders agree on which answers are better, and differ on how many marks that is worth. So a course's weights
are taken apart into a direction, a steepness along it, and a level. All courses teach the direction. The
level and the steepness come mostly from courses of the same kind: pass/fail, or with partial credit. The
courses' scatter says how far a new grader may differ in each.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import jax
import numpy as np
from jaxtyping import Float

from stsjax.data.label_range import LabelRange
from stsjax.fitting import peers
from stsjax.fitting.dataset import QUESTION, Dataset
from stsjax.fitting.pretraining import common_scale, evenly, fit_prior, mixed
from stsjax.inference.samplers import Sampler
from stsjax.model.prior import PRIORS, PretrainedPrior

MAX_ANSWERS = 30  # of one question, so that Beetle's hundred do not outweigh its few questions
SAMPLER = Sampler(chains=2, warmup=300, draws=600)  # only means are kept
OTHER_KIND_SAY = 0.2  # in the level and the steepness: two courses of each kind do not fix their difference
# Four courses show too little scatter. These standard deviations are added to it.
LEVEL_SD = 0.1  # of the label range
STEEPNESS_SD = 0.25  # of the steepness
DIRECTION_SD = 0.04  # of the steepness, for each weight
TRUE_TASTE = 0.4  # the share of the scatter of the courses' directions that is not their fits' own error


class Course(TypedDict):
    name: str
    pass_fail: bool
    fit: PretrainedPrior
    column_covariance: list[list[float]]


class Weights(NamedTuple):
    """Of each course, on its own standardised columns."""

    level: Float[np.ndarray, " course"]  # the score of an average answer
    steepness: Float[np.ndarray, " course"]  # the standard deviation of the scores
    direction: Float[np.ndarray, "course column"]


def fit_course(name: str, answers: Dataset, label_range: LabelRange, device: jax.Device) -> Course:
    """One course's own fit, with the columns that each answer's peers give it."""
    observed, _ = peers.Peers().with_answers(answers).observed(answers)
    answers = peers.with_columns(answers, observed)[evenly(answers.groups[QUESTION], MAX_ANSWERS)]
    return Course(
        name=name,
        pass_fail=bool(np.isin(label_range.to_unit(answers.label), (0, 1)).all()),
        fit=fit_prior(answers, label_range, [name], device, SAMPLER),
        column_covariance=np.cov(answers.columns.to_numpy().T).tolist(),
    )


def pool_courses(courses: Sequence[Course]) -> PretrainedPrior:
    """The prior for a new course with partial credit, and under "pass_fail" for one without."""
    pass_fail = np.array([course["pass_fail"] for course in courses])
    prior = _for_kind(courses, ~pass_fail)
    prior["pass_fail"] = _for_kind(courses, pass_fail)
    # `task_prior` widens the spreads of a pass/fail score, and these were learned on such scores.
    medians, _ = prior["pass_fail"]["latent"]["spread"]
    medians[:] = (np.array(medians) - np.log(PRIORS["weak"].pass_fail_spread)).tolist()
    return prior


def _say(chosen: np.ndarray, share: float) -> Float[np.ndarray, " course"]:
    """Weights that give the chosen courses this share together, if there are courses of both kinds."""
    if chosen.all() or not chosen.any():
        return np.full(len(chosen), 1 / len(chosen))
    return np.where(chosen, share / chosen.sum(), (1 - share) / (~chosen).sum())


def _for_kind(courses: Sequence[Course], alike: np.ndarray) -> PretrainedPrior:
    fits, covariances = [each["fit"] for each in courses], np.array([c["column_covariance"] for c in courses])
    prior = _pooled(fits, covariances, alike)
    prior["latent"] = _pooled([each.get("latent", each) for each in fits], covariances, alike)
    # Repeats that all get an end grade, such as "not answered", look noiseless to the Gaussian fit alone.
    prior["noise"] = max(prior["noise"], prior["latent"]["noise"])
    return prior


def _pooled(
    fits: Sequence[PretrainedPrior], column_covariances: np.ndarray, alike: np.ndarray
) -> PretrainedPrior:
    """`alike` marks the courses of the new one's kind. They alone teach the scales within a course."""
    say, own_say = _say(alike, 1 - OTHER_KIND_SAY), _say(alike, 1.0)
    centre, width = common_scale(fits)
    column_covariance = np.mean(column_covariances, axis=0)
    courses = _taken_apart(fits, column_covariances)
    level, steepness, direction = say @ courses.level, say @ courses.steepness, courses.direction.mean(axis=0)

    # Each row is one way in which a new course's weights may differ, by one standard deviation.
    graders = np.column_stack([courses.level - level, np.outer(courses.steepness - steepness, direction)])
    tastes = np.pad(steepness * (courses.direction - direction), ((0, 0), (1, 0)))
    ways = np.vstack(
        [
            np.sqrt(say)[:, None] * graders,
            np.sqrt(TRUE_TASTE / len(fits)) * tastes,
            np.append(0.0, STEEPNESS_SD * steepness * direction),
            np.diag(np.append(LEVEL_SD, np.full(len(direction), DIRECTION_SD * steepness))),
        ]
    )
    count = len(peers.PEER_COLUMNS)
    others, with_others = column_covariance[:-count, :-count], column_covariance[-count:, :-count]
    return PretrainedPrior(
        columns=fits[0]["columns"],
        centre=centre.tolist(),
        width=width.tolist(),
        mean=[float(level), *(steepness * direction).tolist()],
        covariance=(ways.T @ ways).tolist(),
        spread=mixed([each["spread"] for each in fits], own_say),
        noise=mixed([each["noise"] for each in fits], own_say),
        amplitude=mixed([each["amplitude"] for each in fits], own_say),
        taught_by=[name for each in fits for name in each["taught_by"]],
        peers=(with_others @ np.linalg.pinv(others, hermitian=True)).tolist(),
    )


def _taken_apart(fits: Sequence[PretrainedPrior], column_covariances: np.ndarray) -> Weights:
    """Each course stays on its own scale: its line says nothing of answers that are far from its own."""
    means, widths = np.array([each["mean"] for each in fits]), np.array([each["width"] for each in fits])
    slopes = means[:, 1:] * (np.diagonal(column_covariances, axis1=1, axis2=2) > 0)
    steepness = np.sqrt(np.einsum("ci,cij,cj->c", slopes / widths, column_covariances, slopes / widths))
    return Weights(means[:, 0], steepness, slopes / steepness[:, None])
