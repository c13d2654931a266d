"""This module writes a query's choice among entries as a sequence of binary steps for a logistic model.

Step 0 asks whether the list has an answer. Each later step asks whether the next entry of the shortlist is
the right one, given that no earlier one was (stick-breaking; Linderman, Johnson and Adams, 2015). So

    P(no answer) = 1 - p[0],    P(entry j) = p[0] (1 - p[1]) ... (1 - p[j - 1]) p[j],

which sum to one over the list, and a label's likelihood is exactly that of its steps. The two kinds of step
have columns of their own, which are zero in the other kind.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float
from scipy.special import expit

from stsjax.fitting.dataset import QUESTION, QUESTION_ID, Dataset
from stsjax.fitting.tree_posterior import TreePosterior
from stsjax.model.prior import ListPrior
from stsjax.ranking.entries import CLOSENESS, Shortlist
from stsjax.tasks import RETRIEVAL

HAS_ANSWER = "has_answer"  # the column that is 1 in step 0, whose weight sets the rate of answers
MARGIN = "_margin"  # This suffix names a pair's feature minus that of the later contenders.


class Steps(NamedTuple):
    names: list[str]
    values: Float[np.ndarray, "query step column"]
    is_last: Bool[np.ndarray, "query step"]  # the list's last entry, which is right if it is reached

    def part(self, queries: slice) -> "Steps":
        return Steps(self.names, self.values[queries], self.is_last[queries])

    def dataset(self, taken: Bool[np.ndarray, "query step"], label: np.ndarray | None = None) -> Dataset:
        """Return a row for each step that is `taken`. `label` has the same shape as `taken`."""
        count = int(taken.sum())
        groups = {"task": RETRIEVAL.name, QUESTION: "", QUESTION_ID: ""}
        return Dataset(
            pl.DataFrame(
                {name: pl.Series([value]).new_from_index(0, count) for name, value in groups.items()}
            ),
            pl.DataFrame(self.values[taken], self.names, orient="row"),
            np.full(count, np.nan) if label is None else label[taken].astype(float),
        )


def contenders(shortlist: Shortlist, prior: ListPrior) -> int:
    """Count the leading entries that are compared with the query through pair features."""
    return int(np.sum(shortlist.affinity[: prior.contenders] >= shortlist.affinity[0] - prior.contender_gap))


def steps_of(
    shortlists: Sequence[Shortlist],
    pairs: Float[np.ndarray, "query contender feature"],
    names: Sequence[str],
    prior: ListPrior,
) -> Steps:
    """Turn shortlists of one length into steps. `pairs` has the features `names`, or NaN if unused."""
    affinity, rest, examples = (
        np.array([getattr(each, part) for each in shortlists]) for part in ("affinity", "rest", "examples")
    )
    count, length = affinity.shape
    first = np.column_stack([np.ones(count), [each.closeness for each in shortlists]])
    later = np.zeros((count, length, 1 + len(names)))
    # With a weight of 1 on the lead alone, the steps give the softmax of the affinities.
    later[..., 0] = np.minimum(affinity - rest, prior.max_lead)
    for place in range(min(prior.contenders, length)):
        for rival in range(place + 1, min(prior.contenders, length)):
            # The wordings count for less, the more examples the two entries have.
            share = (
                np.exp(affinity[:, rival] - rest[:, place]) * (examples[:, [place, rival]].prod(1)) ** -0.25
            )
            later[:, place, 1:] += share[:, None] * np.nan_to_num(pairs[:, place] - pairs[:, rival])
    values = np.zeros((count, 1 + length, first.shape[1] + later.shape[2]))
    values[:, 0, : first.shape[1]], values[:, 1:, first.shape[1] :] = first, later
    return Steps(column_names(names), values, np.pad(np.isinf(rest), ((0, 0), (1, 0))))


def column_names(pair_names: Sequence[str]) -> list[str]:
    return [HAS_ANSWER, *CLOSENESS, "lead", *(name + MARGIN for name in pair_names)]


def outcomes(
    steps: Steps, answered: Bool[np.ndarray, " query"], right: Bool[np.ndarray, "query place"]
) -> tuple[Bool[np.ndarray, "query step"], Bool[np.ndarray, "query step"]]:
    """Return which steps each query takes, up to its first right entry, and whether each is a yes."""
    reached = answered[:, None] & (np.cumsum(right, axis=1) == right)
    taken = np.column_stack([np.ones(len(answered), bool), reached]) & ~steps.is_last
    return taken, np.column_stack([answered, right])


def chances(model: TreePosterior, steps: Steps) -> Float[np.ndarray, "query step draw"]:
    """Return posterior draws of the probability of no answer, followed by that of each entry."""
    [node] = model.by_node(steps.dataset(np.ones_like(steps.is_last)))
    weights = model.moments(node.lineage)
    yes = expit(node.x @ (weights.mean + weights.draws).T).reshape(*steps.is_last.shape, -1)
    yes[steps.is_last] = 1
    goes_on = np.concatenate([yes[:, :1], 1 - yes[:, 1:-1]], axis=1)
    return np.concatenate([1 - yes[:, :1], np.cumprod(goes_on, axis=1) * yes[:, 1:]], axis=1)
