"""This module builds the prior for grading. It fits each public course, and pools the fits for a new one.

Graders agree on which answers are better, and differ on how many marks that is worth. So a course's weights
are decomposed into a direction, a steepness along it, and a level. All courses inform the direction. The
level and the steepness come mostly from courses of the same kind: pass/fail, or with partial credit. The
variance between courses determines how far a new grader may differ in each.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from stsjax.data.label_range import LabelRange
from stsjax.experiments.pretraining.matching import common_scale, evenly, fit_prior, mixed
from stsjax.fitting import peers
from stsjax.fitting.dataset import QUESTION, Dataset
from stsjax.inference.samplers import Sampler
from stsjax.model.prior import PRIORS, PretrainedPrior
from stsjax.scoring.shipped import Course

MAX_ANSWERS = 30  # This caps each question's answers, so that Beetle's large questions do not dominate.
SAMPLER = Sampler(chains=2, warmup=300, draws=600)  # only means are kept
# Courses of the other kind get this weight in the level and the steepness, since each kind has only two.
OTHER_KIND_WEIGHT = 0.2
# Four courses understate the variance between courses, so these standard deviations are added.
LEVEL_SD = 0.1  # as a share of the label range
STEEPNESS_SD = 0.25  # as a share of the steepness
DIRECTION_SD = 0.04  # as a share of the steepness, for each weight
# This share of the variance of the courses' directions is real, and the rest is estimation error.
BETWEEN_COURSE_VARIANCE_SHARE = 0.4


class Weights(NamedTuple):
    """This holds each course's decomposed weights, on that course's own standardised columns."""

    level: Float[np.ndarray, " course"]  # the score of an average answer
    steepness: Float[np.ndarray, " course"]  # the standard deviation of the scores
    direction: Float[np.ndarray, "course column"]


def fit_course(name: str, answers: Dataset, label_range: LabelRange, device: jax.Device) -> Course:
    """Fit one course on its own, with the peer columns added to its answers."""
    observed, _ = peers.Peers().with_answers(answers).observed(answers)
    answers = peers.with_columns(answers, observed)[evenly(answers.groups[QUESTION], MAX_ANSWERS)]
    return Course(
        name=name,
        pass_fail=bool(np.isin(label_range.to_unit(answers.label), (0, 1)).all()),
        fit=fit_prior(answers, label_range, [name], device, SAMPLER),
        column_covariance=np.cov(answers.columns.to_numpy().T).tolist(),
    )


def pool_courses(courses: Sequence[Course]) -> PretrainedPrior:
    """Return the prior for a new course with partial credit. Its key "pass_fail" holds the other kind."""
    pass_fail = np.array([course["pass_fail"] for course in courses])
    prior = _for_kind(courses, ~pass_fail)
    prior["pass_fail"] = _for_kind(courses, pass_fail)
    # `task_prior` widens the spreads of a pass/fail score, and these were learned on such scores.
    medians, _ = prior["pass_fail"]["latent"]["spread"]
    medians[:] = (np.array(medians) - np.log(PRIORS["weak"].pass_fail_spread)).tolist()
    return prior


def _course_weights(chosen: np.ndarray, share: float) -> Float[np.ndarray, " course"]:
    """Return weights that sum to `share` over the chosen courses, or equal ones if all are alike."""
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
    """Pool the courses' fits. Only those marked `alike` inform the scales within a course."""
    weights, alike_weights = _course_weights(alike, 1 - OTHER_KIND_WEIGHT), _course_weights(alike, 1.0)
    centre, width = common_scale(fits)
    column_covariance = np.mean(column_covariances, axis=0)
    courses = _decomposed(fits, column_covariances)
    level, steepness = weights @ courses.level, weights @ courses.steepness
    direction = courses.direction.mean(axis=0)

    # Each row is an independent deviation of a new course's weights, so the covariance is their Gram matrix.
    graders = np.column_stack([courses.level - level, np.outer(courses.steepness - steepness, direction)])
    directions = np.pad(steepness * (courses.direction - direction), ((0, 0), (1, 0)))
    deviations = np.vstack(
        [
            np.sqrt(weights)[:, None] * graders,
            np.sqrt(BETWEEN_COURSE_VARIANCE_SHARE / len(fits)) * directions,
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
        covariance=(deviations.T @ deviations).tolist(),
        spread=mixed([each["spread"] for each in fits], alike_weights),
        noise=mixed([each["noise"] for each in fits], alike_weights),
        amplitude=mixed([each["amplitude"] for each in fits], alike_weights),
        taught_by=[name for each in fits for name in each["taught_by"]],
        peers=(with_others @ np.linalg.pinv(others, hermitian=True)).tolist(),
    )


def _decomposed(fits: Sequence[PretrainedPrior], column_covariances: np.ndarray) -> Weights:
    """Decompose each course's weights on its own scale, since its fit does not extrapolate to others."""
    means, widths = np.array([each["mean"] for each in fits]), np.array([each["width"] for each in fits])
    slopes = means[:, 1:] * (np.diagonal(column_covariances, axis1=1, axis2=2) > 0)
    steepness = np.sqrt(np.einsum("ci,cij,cj->c", slopes / widths, column_covariances, slopes / widths))
    return Weights(means[:, 0], steepness, slopes / steepness[:, None])
