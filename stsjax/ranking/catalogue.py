"""This module numbers a list's entries, and holds the vectors of their texts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import numpy as np
import polars as pl
from cachetools import LRUCache, cached
from jaxtyping import Float, Int

from stsjax.features.lookup import stored_vectors
from stsjax.features.sets import FeatureSet, fingerprint
from stsjax.scoring.digests import of_texts
from stsjax.sheets.ranking import LISTS_IN_MEMORY, Ranking, content_key


@dataclass(frozen=True, eq=False)
class Catalogue:
    """A catalogue numbers a list's entries in the order of their texts, so the list's order has no effect.

    Ids that have all their texts in common are one entry here, and share its probability.
    """

    rows: pl.DataFrame  # id, text and entry, for each row of the list
    texts: pl.DataFrame  # entry, text and is_wording, for each distinct text of an entry, by entry
    vectors: Float[np.ndarray, "text dim"]
    has_ids: bool

    @cached_property
    def entry(self) -> Int[np.ndarray, " text"]:
        return self.texts["entry"].to_numpy()

    @cached_property
    def is_wording(self) -> np.ndarray:
        return self.texts["is_wording"].to_numpy()

    @cached_property
    def members(self) -> pl.DataFrame:
        """Each id, with its first wording, its entry and its share of that entry."""
        members = self.rows.unique("id", keep="first", maintain_order=True)
        return members.select("entry", candidate_id="id", candidate="text", share=1 / pl.len().over("entry"))

    @cached_property
    def digests(self) -> pl.DataFrame:
        """The digests by which a model identifies each row: `wording`, and `id` (0 if there are none)."""
        ids = of_texts(self.rows["id"].cast(pl.String), exact=True) * np.uint64(self.has_ids)
        return self.rows.select("entry", id=ids, wording=of_texts(self.rows["text"]))

    def texts_of(self, entry: int) -> Int[np.ndarray, " text"]:
        return np.arange(*np.searchsorted(self.entry, [entry, entry + 1]))

    def nearest_wording(self, entry: int, query: Float[np.ndarray, " dim"]) -> int:
        """Return the row in `texts` of the entry's wording that is nearest to the query."""
        rows = self.texts_of(entry)
        rows = rows[self.is_wording[rows]]
        return int(rows[np.argmax(self.vectors[rows] @ query)])

    def find(self, ids: Sequence[int], wordings: Sequence[int]) -> list[int | None]:
        """Return the entry that each label's stored digests refer to, or None if that entry is gone.

        An entry is matched by its wording or, once it is reworded, by its id. An id that has passed to
        another of these entries, as in a list that was numbered again, does not count.
        """
        by_id, by_wording = {}, defaultdict[int, list[int]](list)
        for entry, name, wording in self.digests.sort("entry").iter_rows():
            by_id[name] = entry
            by_wording[wording].append(entry)
        by_id.pop(0, None)
        found: list[int | None] = [
            by_id[name] if by_id.get(name) in by_wording[wording] else next(iter(by_wording[wording]), None)
            for name, wording in zip(ids, wordings, strict=True)
        ]
        moved = {entry for entry, name in zip(found, ids, strict=True) if name and by_id.get(name) != entry}
        return [
            by_id.get(name) if entry is None and by_id.get(name) not in moved else entry
            for entry, name in zip(found, ids, strict=True)
        ]


def _content(ranking: Ranking, feature_set: FeatureSet) -> tuple[object, ...]:
    table = ranking.candidates.hstack([ranking.answers.alias("answer")])
    return content_key(table), ranking.has_ids, *fingerprint(feature_set).items()


@cached(LRUCache(LISTS_IN_MEMORY), key=_content, lock=Lock())
def catalogue_of(ranking: Ranking, feature_set: FeatureSet) -> Catalogue:
    """Build a list's catalogue. It is cached in memory, and each text's vector is cached on disk."""
    answer = pl.col("answer").filter(pl.col("answer").str.strip_chars() != "")
    by_id = (
        ranking.candidates.with_columns(answer=ranking.answers)
        .group_by("id")
        .agg(wordings=pl.col("text").unique().sort(), answers=answer.unique().sort())
    )
    content = pl.struct(pl.col("wordings", "answers").list.join("\0"))
    by_id = by_id.with_columns(entry=content.rank("dense").cast(pl.Int64) - 1)
    entries = by_id.unique("entry")
    texts = pl.concat(
        entries.select("entry", text=kind, is_wording=kind == "wordings").explode("text").drop_nulls()
        for kind in ("wordings", "answers")
    ).sort("entry", "is_wording", "text")
    rows = ranking.candidates.join(by_id.select("id", "entry"), "id", maintain_order="left")
    return Catalogue(rows, texts, stored_vectors(texts["text"].to_list(), feature_set), ranking.has_ids)
