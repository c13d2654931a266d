"""This module estimates how many more labels are needed before every other row can be accepted."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fit import Fit, at_most
from stsjax.fitting.joint import JointGaussian
from stsjax.fitting.predictive import Predictive
from stsjax.grading.risk import Calibration, Target, largest_set, risk_of
from stsjax.grading.usage import safest
from stsjax.model.likelihoods import Graded

MAX_ROWS = 1500  # A larger pool, or a larger set of labelled rows, is replaced by a seeded sample.
CLASSES = 5  # the number of simulated classes
ROUNDS = 20  # One round of a simulation labels at most 1 / ROUNDS of the pool.


def labels_needed(
    fit: Fit,
    pool: Dataset,
    copies: Int[np.ndarray, " pair"],
    flagged: Bool[np.ndarray, " pair"],
    target: Target,
    calibration: Calibration,
) -> int:
    """Return the median number of labels needed, over classes simulated from the posterior.

    In each class, the riskiest rows are labelled in rounds until all the others are accepted.

    Args:
        fit: The model, with the labels so far.
        pool: The distinct rows with no label.
        copies: How many rows of the table each of those stands for.
        flagged: The rows that cannot be accepted, whatever their risk.
        target: The risk and the tolerance at which rows are accepted.
        calibration: The outcomes of the given grades for that target.
    """
    [traits], rng = pool.tasks, np.random.default_rng(fit.settings.seed % 2**32)
    task = fit.model_of(traits).design.tasks[traits.name]
    sample = at_most(np.arange(len(pool)), MAX_ROWS, rng)
    stands_for = len(pool) / len(sample)
    pool, copies, flagged = pool[sample].unlabelled(), copies[sample], flagged[sample]
    start = fit.joint(pool, MAX_ROWS, rng)
    likelihood = task.likelihood.with_step(task.steps(pool.max_points))
    assert isinstance(likelihood, Graded)

    def labels_until_accepted(truth: Dataset, rest: JointGaussian) -> int:
        left = np.arange(len(pool))
        while len(left):
            found = Predictive.of(pool[left], task, rest.latent).probabilities(target.step)
            grid, chances = np.array(list(found)), np.array(list(found.values())).T
            marks = safest(grid, chances, task.label_range.spans(pool.max_points[left]), target.tolerance)
            risk = calibration.corrected(risk_of(marks, found, target.tolerance), len(pool) - len(left))
            refused = np.flatnonzero(~largest_set(risk, ~flagged[left], target.risk, copies[left]))
            if not len(refused):
                break
            # Label at most half of the refused rows, since their labels may settle the other half.
            count = min(-(-len(refused) // 2), -(-len(pool) // ROUNDS))
            order = np.lexsort((-risk, ~flagged[left]))
            rest, left = rest.take(order).after(task, truth[left[order[:count]]]), left[order[count:]]
        return len(pool) - len(left)

    low, high, _ = task.label_range
    latents = rng.multivariate_normal(start.mean, start.latent_covariance, CLASSES, method="cholesky")
    truths = (replace(pool, label=low + (high - low) * likelihood.label(latent)) for latent in latents)
    return round(stands_for * np.median([labels_until_accepted(truth, start) for truth in truths]))
