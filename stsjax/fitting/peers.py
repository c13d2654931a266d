"""This module computes two features of an answer from its peers: all the answers to its question.

Right answers resemble each other, and wrong ones are wrong in many ways. So `typicality`, the answer's mean
cosine to its peers minus their mean cosine to each other, raises its score. Where every answer is far from
the reference, the cause is more often the reference's wording than the class. So `peers_likeness`, the peers'
mean similarity to the reference, lowers its score.

Both come from sums over the peers, labelled or not. A model keeps the sums, so a prediction does not depend
on the other rows of its table.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from jaxtyping import Float, UInt64

from stsjax.fitting.dataset import QUESTION, Dataset
from stsjax.model.prior import PretrainedPrior

PEER_COLUMNS = ("typicality", "peers_likeness")
LIKENESS = ("cosine", "recall", "alignment")  # every feature set with an embedding has these


@dataclass(frozen=True, eq=False)
class Peers:
    """This holds, by question digest, the answers' count and the sums of their likeness and embeddings."""

    sums: dict[str, Float[np.ndarray, " dim+2"]] = field(default_factory=dict)
    keys: UInt64[np.ndarray, " pair"] = field(default_factory=lambda: np.empty(0, np.uint64))  # counted rows

    def with_answers(self, rows: Dataset) -> "Peers":
        """Return these peers with the answers among the rows added. A row with a key counts only once."""
        if rows.embedding is None or not set(LIKENESS) <= set(rows.columns.columns):
            return self
        keys, is_new = self.keys, rows.groups[QUESTION] != ""
        if rows.key is not None:
            # Next term's ids may repeat these, so the text counts too. Older model files hold the key alone.
            own_keys = rows.key ^ rows.text
            is_counted = np.isin(own_keys, keys) | np.isin(rows.key, keys)
            is_new &= pl.Series(own_keys).is_first_distinct() & ~pl.Series(is_counted)
            keys = np.union1d(keys, own_keys[is_new.to_numpy()])
        # Sums of float32 in float64 are practically exact, so the order of the rows changes nothing.
        terms = np.column_stack([np.ones(len(rows)), _likeness(rows), rows.embedding]).astype(np.float32)
        sums = dict(self.sums)
        for question, own in _questions(rows, is_new).items():
            sums[question] = sums.get(question, 0.0) + terms[own].sum(axis=0, dtype=float)
        return Peers(sums, keys)

    def observed(self, rows: Dataset) -> tuple[Float[np.ndarray, "pair 2"], Float[np.ndarray, " pair"]]:
        """Return each row's `PEER_COLUMNS` and its number of peers. All are 0 for a row with no peers."""
        values, counts = np.zeros((len(rows), len(PEER_COLUMNS))), np.zeros(len(rows))
        for question, own in _questions(rows, rows.groups[QUESTION].is_in(list(self.sums))).items():
            assert rows.embedding is not None
            counts[own] = count = self.sums[question][0]
            likeness, centroid = self.sums[question][1] / count, self.sums[question][2:] / count
            values[own, 0] = np.vecdot(rows.embedding[own] - centroid, centroid)
            values[own, 1] = likeness
        return values, counts


NO_PEERS = Peers()


def with_columns(rows: Dataset, values: Float[np.ndarray, "pair 2"]) -> Dataset:
    return replace(rows, columns=rows.columns.hstack(pl.DataFrame(values, list(PEER_COLUMNS), orient="row")))


def among_peers(rows: Dataset, peers: Peers, pretrained: PretrainedPrior, half_trust: float) -> Dataset:
    """Add `PEER_COLUMNS`, shrunk towards their regression on the other columns if peers are few."""
    names, count = pretrained["columns"][: -len(PEER_COLUMNS)], len(PEER_COLUMNS)
    centre = np.array(pretrained["centre"])
    others = np.nan_to_num(rows.columns.select(names).to_numpy() - centre[:-count])
    expected = centre[-count:] + others @ np.transpose(pretrained["peers"])
    observed, counts = peers.observed(rows)
    others_seen = np.maximum(counts - 1, 0)[:, None]
    values = expected + others_seen / (others_seen + half_trust) * (observed - expected)
    return with_columns(rows, values * (rows.groups[QUESTION] != "").to_numpy()[:, None])


def _likeness(rows: Dataset) -> Float[np.ndarray, " pair"]:
    return rows.columns.select(LIKENESS).to_numpy().mean(axis=1)


def _questions(rows: Dataset, wanted: pl.Series) -> dict[str, Sequence[int]]:
    numbered = rows.groups.select(QUESTION).with_row_index().filter(wanted)
    return dict(numbered.group_by(QUESTION, maintain_order=True).agg("index").iter_rows())
