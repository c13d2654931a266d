"""This module searches a list with the help of its labelled queries, and scores the outcomes."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float

from stsjax.data.pairs import Pairs
from stsjax.features.lookup import read_words, sentence_part, topic_vectors
from stsjax.features.reader import Text
from stsjax.features.sets import FeatureSet
from stsjax.features.subject import changes_subject, denies, without_negations
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.labelled_queries import LabelledQueries
from stsjax.flags import Flag
from stsjax.model.prior import ListPrior
from stsjax.ranking.catalogue import Catalogue
from stsjax.ranking.entries import NONE, Entries, Shortlist
from stsjax.ranking.steps import Steps, contenders, steps_of
from stsjax.scoring.digests import of_texts
from stsjax.scoring.inputs import Inputs
from stsjax.sheets.ranking import LISTS_IN_MEMORY
from stsjax.tasks import RETRIEVAL, SHORTLIST

# A query that had no answer may have one now, if a new text of the list is this much nearer than any was.
NEARER = 0.1


class Asked(NamedTuple):
    """This holds some queries with their shortlists."""

    vectors: Float[np.ndarray, "query dim"]
    shortlists: list[Shortlist]
    contenders: pl.DataFrame  # query (its number here), place, and text_b: that entry's nearest wording
    left_out: list[np.ndarray]  # for each query, the labelled examples that were skipped

    @property
    def entries(self) -> np.ndarray:
        return np.array([each.entry for each in self.shortlists])

    def steps(self, columns: pl.DataFrame, prior: ListPrior) -> Steps:
        """Return the queries' steps, given the features of each row of `contenders`."""
        values = np.full((len(self.vectors), prior.contenders, columns.width), np.nan)
        values[self.contenders["query"], self.contenders["place"]] = columns.to_numpy()
        return steps_of(self.shortlists, values, columns.columns, prior)


class Search:
    """A search joins a list to its labelled queries. It ignores the `retired` and `outdated` labels."""

    def __init__(self, catalogue: Catalogue, known: LabelledQueries, prior: ListPrior) -> None:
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
            np.concatenate([np.where(catalogue.is_wording, 1.0, prior.answer_weight), np.ones(used.sum())]),
            prior,
        )

    @cached_property
    def labelled(self) -> pl.DataFrame:
        """Each labelled `query`, with the lists of its right entries and of its rows among the examples."""
        labels = self.labels.with_row_index("row", offset=len(self.catalogue.entry))
        return labels.group_by("query", maintain_order=True).agg("entry", "row")

    def examples_of(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return the examples that each query's own labels became, if it has any."""
        rows = dict(self.labelled.select("query", "row").iter_rows())
        return [np.array(rows.get(query, []), int) for query in of_texts(texts).tolist()]

    def ask(
        self,
        vectors: Float[np.ndarray, "query dim"],
        size: int = SHORTLIST,
        left_out: list[np.ndarray] | None = None,
    ) -> Asked:
        left_out = left_out or [np.empty(0, int)] * len(vectors)
        shortlists = self.entries.shortlists(vectors, size, left_out)
        rows = [
            (query, place, self.catalogue.nearest_wording(entry, vector))
            for query, (vector, shortlist) in enumerate(zip(vectors, shortlists, strict=True))
            for place, entry in enumerate(shortlist.entry[: contenders(shortlist, self.entries.prior)])
        ]
        found = pl.DataFrame(rows, ["query", "place", "text_b"], orient="row")
        found = found.with_columns(text_b=self.catalogue.texts["text"][found["text_b"]])
        return Asked(vectors, shortlists, found, left_out)

    def ask_labelled(self) -> Asked:
        """Return the shortlists of the `labelled` queries, each with its own label held out."""
        rows = [np.array(each) for each in self.labelled["row"].to_list()]
        vectors = self.entries.vectors[[each[0] for each in rows]]
        return self.ask(vectors, SHORTLIST, rows)

    def doubts(self, texts: Sequence[str], asked: Asked, feature_set: FeatureSet) -> list[str]:
        """Return each query's reason to doubt its first entry, or "" if there is none.

        A labelled query that is the entry's nearest example overrules a change of subject. It overrules a
        negation only if it is nearer to the query as it stands than to the query with no negation.
        """
        catalogue, firsts = self.catalogue, asked.entries[:, 0]
        own = {entry: catalogue.texts["text"].gather(catalogue.texts_of(entry)) for entry in set(firsts)}
        queries = read_words(texts, feature_set, are_queries=True)
        listed = read_words([text for each in own.values() for text in each], feature_set)
        reasons = [""] * len(texts)
        for at, (vector, entry) in enumerate(zip(asked.vectors, firsts, strict=True)) if queries else ():
            query, of_entry = queries[texts[at]], [listed[text] for text in own[entry]]
            examples = np.setdiff1d(np.flatnonzero(self.entries.entry == entry), asked.left_out[at])
            nearest = examples[np.argmax(self.entries.vectors[examples] @ vector)]
            is_labelled = nearest >= len(catalogue.entry)
            if denies(query, of_entry):
                if not is_labelled or self._prefers_affirmed(examples, vector, query, feature_set):
                    reasons[at] = Flag.NEGATED_QUERY.value
            elif not is_labelled and catalogue.is_wording[nearest]:
                wording = listed[catalogue.texts["text"][int(nearest)]]
                reasons[at] = Flag.OTHER_SUBJECT.value if changes_subject(query, wording, of_entry) else ""
        return reasons

    def _prefers_affirmed(
        self, examples: np.ndarray, vector: np.ndarray, query: Text, feature_set: FeatureSet
    ) -> bool:
        [affirmed] = topic_vectors([without_negations(query.words)], feature_set, are_queries=True)
        vectors = self.entries.vectors[examples]
        return bool(np.max(vectors @ affirmed) > np.max(vectors @ vector))

    def judged(
        self,
        asked: Asked,
        chances: Float[np.ndarray, "query step"],
        right: Sequence[Sequence[int]],
        feature_set: FeatureSet,
    ) -> pl.DataFrame:
        """Tabulate each labelled query's outcome under the model and, in `cosine_*`, under the cosine.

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
        """Return each query's shortlist by sentence cosine to the entries' wordings, and its best cosine."""
        catalogue, ranked, best = self.catalogue, [], []
        wordings = sentence_part(catalogue.vectors[catalogue.is_wording], feature_set)
        _, starts = np.unique(catalogue.entry[catalogue.is_wording], return_index=True)
        for query in sentence_part(vectors, feature_set):
            cosines = np.maximum.reduceat(wordings @ query, starts)
            ranked.append(np.argsort(-cosines, kind="stable")[:SHORTLIST].copy())
            best.append(cosines.max())
        return np.array(ranked), np.array(best, float)


search_of = lru_cache(LISTS_IN_MEMORY)(Search)


def nearest_cosines(
    catalogue: Catalogue, vectors: Float[np.ndarray, "query dim"]
) -> Float[np.ndarray, " query"]:
    return np.array([np.max(catalogue.vectors @ vector) for vector in vectors], float)


def are_right(entries: np.ndarray, right: Sequence[Sequence[int]]) -> Bool[np.ndarray, "query place"]:
    return np.array(
        [(ranked[:, None] == own).any(axis=1) for ranked, own in zip(entries, right, strict=True)]
    )


def pair_features(text_a: pl.Series, text_b: pl.Series, inputs: Inputs) -> Dataset:
    """Compute the features of queries beside the wordings of entries."""
    return inputs.read(Pairs.of_texts(text_a, text_b, RETRIEVAL), project=False)
