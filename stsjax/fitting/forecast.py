"""How many more labels it will take before every other row can be accepted."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int

from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fitted import FittedModel
from stsjax.fitting.joint import Joint, JointPrior
from stsjax.fitting.risk import Target, TrackRecord, grade_and_risk, largest_set
from stsjax.fitting.suggest import at_most
from stsjax.model.likelihoods import Graded

MAX_ROWS = 1500  # of the pool, and of the labelled rows: beyond that a seeded sample stands for them
CLASSES = 5  # that are simulated
ROUNDS = 20  # a round of a simulation labels at most one part in so many of the pool


def labels_needed(
    model: FittedModel,
    known: Dataset,
    pool: Dataset,
    copies: Int[np.ndarray, " pair"],
    flagged: Bool[np.ndarray, " pair"],
    target: Target,
    record: TrackRecord,
    seed: int,
) -> int:
    """The median over classes drawn from the posterior, in which the riskiest rows are labelled in rounds.

    Args:
        model: The fit on `known`.
        known: The labelled rows of the pool's task.
        pool: The distinct rows with no label.
        copies: How many rows of the table each of those stands for.
        flagged: Those that cannot be accepted, whatever their risk.
        target: What is to be accepted.
        record: Of the fit, for that target.
        seed: For the simulation.
    """
    rng, task = np.random.default_rng(seed % 2**32), model.design.tasks[pool.tasks[0].name]
    sample = at_most(np.arange(len(pool)), MAX_ROWS, rng)
    stands_for, known = len(pool) / len(sample), known[at_most(np.arange(len(known)), MAX_ROWS, rng)]
    pool, copies, flagged = pool[sample].unlabelled(), copies[sample], flagged[sample]
    start = Joint(model, known + pool).given(slice(None)).after(task, known)
    likelihood = task.likelihood.with_step(task.steps(pool.max_points))
    assert isinstance(likelihood, Graded)

    def labels_until_accepted(truth: Dataset, rest: JointPrior) -> int:
        left = np.arange(len(pool))
        while len(left):
            _, risk = grade_and_risk(task, rest.latent, pool.max_points[left], target.step, target.tolerance)
            risk = record.corrected(risk, more_labels=len(pool) - len(left))
            each = np.repeat(np.arange(len(left)), copies[left])
            refused = np.unique(each[~largest_set(risk[each], ~flagged[left][each], target.risk)])
            if not len(refused):
                break
            # Half of them at most, since their labels may settle the other half.
            count = min(-(-len(refused) // 2), -(-len(pool) // ROUNDS))
            order = np.lexsort((-risk, ~flagged[left]))
            rest, left = rest.take(order).after(task, truth[left[order[:count]]]), left[order[count:]]
        return len(pool) - len(left)

    low, high, _ = task.label_range
    latents = rng.multivariate_normal(start.mean, start.latent_covariance, CLASSES, method="cholesky")
    truths = (replace(pool, label=low + (high - low) * likelihood.label(latent)) for latent in latents)
    return round(stands_for * np.median([labels_until_accepted(truth, start) for truth in truths]))
