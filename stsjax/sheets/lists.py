"""This module reads queries and their list of candidates from files or from Python's own values."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from stsjax.arguments import listed
from stsjax.errors import InputError, notify
from stsjax.io.cells import tidy
from stsjax.sheets.files import read_beside, read_table
from stsjax.sheets.load import Source, is_path
from stsjax.sheets.ranking import RIGHT_ENTRY, Ranking, to_ranking

CANDIDATE_ROLES = ("text_b", "candidate_id", "answer")


def read_list(
    queries: Source | None,
    candidates: Source,
    *,
    columns: Mapping[str, str] | None = None,
    labels: Sequence[Source] = (),
    sheet: str | None = None,
    encoding: str | None = None,
) -> Ranking:
    """Read queries and a list as the commands do, for a `Scorer` to fit on, rank, suggest from or evaluate.

    Args:
        queries: A path, a DataFrame or a list of strings, like `candidates`. It is None for `duplicates`.
        candidates: The list's entries.
        columns: The header of a role's column, as in `{"text_a": "Question"}`.
        labels: Tables of queries with their right entries. They replace the labels of the same queries.
        sheet: The sheet to read, if a workbook has several.
        encoding: A text file's encoding, if it is not Unicode or cp1252.
    """
    files = [os.fspath(each) for each in (queries, candidates, *listed(labels)) if is_path(each)]
    if files.count("-") > 1:
        raise InputError("Standard input can hold the queries or the candidates, not both. Name a file.")
    options: dict[str, Any] = {"encoding": encoding, "sheet": sheet}
    asked, offered = (
        read_table(each, **options) if is_path(each) else each for each in (queries, candidates)
    )
    ranking = to_ranking([] if asked is None else asked, offered, overrides=columns)
    roles = {role: header for role, header in (columns or {}).items() if role in CANDIDATE_ROLES}
    for each in listed(labels):
        table = read_beside(each, **options) if is_path(each) else each
        ranking = _with_labels(ranking, to_ranking(table, ranking.offered, overrides=roles))
    return replace(ranking, files=files)


def _with_labels(ranking: Ranking, returned: Ranking) -> Ranking:
    """Give the returned labels to the queries of the same text, in place of their own."""
    returned.check_unknown(may_be_retired=False)
    labels = _keyed(returned.queries.drop_nulls("right")).select("right", "key")
    queries = _keyed(ranking.queries)
    if strays := labels.join(queries, "key", how="anti").height:
        notify(f"{strays:,} labels of {returned.asked.source} match no query, and are not used.")
    elif labels.is_empty():
        notify(f"{returned.asked.source} has no labels yet. Fill in its column `{RIGHT_ENTRY}`.")
    ranking.check_unknown(may_be_retired=True)
    joined = queries.join(labels.unique(), "key", how="left", maintain_order="left", suffix="_new")
    return ranking.with_queries(joined.select("id", "text", right=pl.coalesce("right_new", "right")))


def _keyed(queries: pl.DataFrame) -> pl.DataFrame:
    """Add a `key` in which case and spacing do not count."""
    return queries.with_columns(
        key=pl.Series([" ".join(tidy(text).split()) for text in queries["text"]], dtype=pl.String)
    )
