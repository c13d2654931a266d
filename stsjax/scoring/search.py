"""A list together with its labelled queries: shortlists, their pairs' features, and how they turned out."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float

from stsjax.features.lookup import read_words, sentence_part
from stsjax.features.sets import FeatureSet
from stsjax.features.subject import changes_subject
from stsjax.fitting.entries import NONE, Entries, Shortlist
from stsjax.fitting.steps import CONTENDERS, contenders
from stsjax.scoring.catalogue import LISTS_IN_MEMORY, Catalogue
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.labelled_queries import LabelledQueries
from stsjax.tasks import RETRIEVAL, SHORTLIST

# A query that had no answer may have one now, if a new text of the list is this much nearer than any was.
NEARER = 0.1


class Asked(NamedTuple):
    """Some queries, with their shortlists."""

    vectors: Float[np.ndarray, "query dim"]
    shortlists: list[Shortlist]
    contenders: pl.DataFrame  # query (its number here), place, and text_b: that entry's nearest wording

    @property
    def entries(self) -> np.ndarray:
        return np.array([each.entry for each in self.shortlists])

    def spread(self, columns: pl.DataFrame) -> Float[np.ndarray, "query contender feature"]:
        """The contenders' features by query and place, with NaN elsewhere."""
        values = np.full((len(self.vectors), CONTENDERS, columns.width), np.nan)
        values[self.contenders["query"], self.contenders["place"]] = columns.to_numpy()
        return values


class Search:
    """Labels that no longer apply to the list play no part, and are marked in `retired` and `outdated`."""

    def __init__(self, catalogue: Catalogue, known: LabelledQueries) -> None:
        self.catalogue, labels = catalogue, known.labels
        vectors = known.vectors.astype(np.float32).reshape(labels.height, catalogue.vectors.shape[1])
        found = catalogue.find(labels["id"].to_list(), labels["wording"].to_list()) if labels.height else []
        entry = np.array([NONE if each is None else each for each in found], int)
        unanswered = (labels["wording"] == 0).to_numpy()
        self.retired, self.outdated = (entry == NONE) & ~unanswered, unanswered.copy()
        now = nearest_cosines(catalogue, vectors[unanswered])
        self.outdated[unanswered] = now > labels["nearest"].to_numpy()[unanswered] + NEARER
        used = ~self.retired & ~self.outdated
        self.labels = labels.with_columns(entry=entry).filter(used)
        self.entries = Entries(
            np.concatenate([catalogue.vectors, vectors[used]]),
            np.concatenate([catalogue.entry, entry[used]]),
            np.concatenate([catalogue.weight, np.ones(used.sum())]),
        )

    @cached_property
    def labelled(self) -> pl.DataFrame:
        """Each labelled `query`, with the lists of its right entries and of its rows among the examples."""
        labels = self.labels.with_row_index("row", offset=len(self.catalogue.entry))
        return labels.group_by("query", maintain_order=True).agg("entry", "row")

    def ask(self, vectors: Float[np.ndarray, "query dim"], size: int = SHORTLIST) -> Asked:
        return self._asked(vectors, self.entries.shortlists(vectors, size))

    def ask_labelled(self) -> Asked:
        """The `labelled` queries, each as if it had no label."""
        rows = [np.array(each) for each in self.labelled["row"].to_list()]
        vectors = self.entries.vectors[[each[0] for each in rows]]
        return self._asked(vectors, self.entries.shortlists(vectors, SHORTLIST, rows))

    def other_subjects(
        self, texts: Sequence[str], asked: Asked, feature_set: FeatureSet
    ) -> Bool[np.ndarray, " query"]:
        """Which queries only borrow their first entry's phrasing. A nearer labelled query overrules that."""
        catalogue, doubted = self.catalogue, {}
        for query, (vector, entry) in enumerate(zip(asked.vectors, asked.entries[:, 0], strict=True)):
            wording, own = (
                catalogue.nearest_wording(entry, vector),
                np.flatnonzero(self.entries.entry == entry),
            )
            if own[np.argmax(self.entries.vectors[own] @ vector)] == wording:
                rows = [wording, *np.setdiff1d(catalogue.texts_of(entry), wording)]
                doubted[query] = catalogue.texts["text"].gather(rows).to_list()
        words = read_words([texts[query] for query in doubted], feature_set, are_queries=True)
        listed = read_words([text for own in doubted.values() for text in own], feature_set)
        found = np.zeros(len(texts), bool)
        for query, (nearest, *others) in doubted.items() if words else ():
            found[query] = changes_subject(words[texts[query]], listed[nearest], [listed[t] for t in others])
        return found

    def judged(
        self,
        asked: Asked,
        chances: Float[np.ndarray, "query step"],
        right: Sequence[Sequence[int]],
        feature_set: FeatureSet,
    ) -> pl.DataFrame:
        """How each labelled query fared under the model and, in the columns `cosine_*`, under the cosine.

        `right` and `chosen` are the digests of an entry's wording, and `right` is 0 for no answer. `place`
        is the right entry's, from 1, or 0 if it is not on the shortlist. `score` is the chosen entry's
        probability or cosine, and `answer` the probability of any answer.
        """
        catalogue, order = self.catalogue, np.argsort(-chances[:, 1:], axis=1, kind="stable")
        names = catalogue.digests.group_by("entry").agg(pl.min("wording")).sort("entry")["wording"].to_numpy()
        columns = {"right": np.array([0 if own[0] == NONE else names[own[0]] for own in right], np.uint64)}
        columns["answer"] = 1 - chances[:, 0]
        by_model = np.take_along_axis(asked.entries, order, axis=1), chances[:, 1:].max(axis=1)
        by_cosine = self._by_cosine(asked.vectors, feature_set)
        for prefix, (ranked, score) in {"": by_model, "cosine_": by_cosine}.items():
            hits = are_right(ranked, right)
            place = np.where(hits.any(axis=1), hits.argmax(axis=1) + 1, 0)
            columns |= {
                f"{prefix}chosen": names[ranked[:, 0]],
                f"{prefix}place": place,
                f"{prefix}score": score,
            }
        return pl.DataFrame(columns)

    def _by_cosine(self, vectors: np.ndarray, feature_set: FeatureSet) -> tuple[np.ndarray, np.ndarray]:
        """Each query's shortlist by its sentence cosine to the entries' wordings, and the best cosine."""
        catalogue, ranked, best = self.catalogue, [], []
        wordings = sentence_part(catalogue.vectors[catalogue.is_wording], feature_set)
        _, starts = np.unique(catalogue.entry[catalogue.is_wording], return_index=True)
        for query in sentence_part(vectors, feature_set):
            cosines = np.maximum.reduceat(wordings @ query, starts)
            ranked.append(np.argsort(-cosines, kind="stable")[:SHORTLIST].copy())
            best.append(cosines.max())
        return np.array(ranked), np.array(best, float)

    def _asked(self, vectors: np.ndarray, shortlists: list[Shortlist]) -> Asked:
        rows = [
            (query, place, self.catalogue.nearest_wording(entry, vector))
            for query, (vector, shortlist) in enumerate(zip(vectors, shortlists, strict=True))
            for place, entry in enumerate(shortlist.entry[: contenders(shortlist)])
        ]
        found = pl.DataFrame(rows, ["query", "place", "text_b"], orient="row")
        return Asked(
            vectors, shortlists, found.with_columns(text_b=self.catalogue.texts["text"][found["text_b"]])
        )


search_of = lru_cache(LISTS_IN_MEMORY)(Search)


def nearest_cosines(
    catalogue: Catalogue, vectors: Float[np.ndarray, "query dim"]
) -> Float[np.ndarray, " query"]:
    return np.array([np.max(catalogue.vectors @ vector) for vector in vectors], float)


def are_right(entries: np.ndarray, right: Sequence[Sequence[int]]) -> Bool[np.ndarray, "query place"]:
    return np.array(
        [(ranked[:, None] == own).any(axis=1) for ranked, own in zip(entries, right, strict=True)]
    )


def pair_features(text_a: pl.Series, text_b: pl.Series, inputs: Inputs) -> tuple[pl.DataFrame, pl.Series]:
    """The columns of queries and wordings, and the reasons that they give to review a pair."""
    pairs = pl.DataFrame({"text_a": text_a, "text_b": text_b}, dict.fromkeys(("text_a", "text_b"), pl.String))
    pairs = pairs.with_columns(task=pl.lit(RETRIEVAL.name), prompt=pl.lit(""), label=float("nan"))
    dataset, flags = inputs.read(pairs, [])
    return dataset.columns, flags
