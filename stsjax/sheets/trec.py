"""Ranked candidates as a TREC run, the format that trec_eval reads."""

from pathlib import Path

import polars as pl

from stsjax.errors import InputError
from stsjax.files import atomic
from stsjax.sheets.ranking import Ranking


def check_ids(ranking: Ranking) -> None:
    for kind, table in (("query", ranking.queries), ("candidate", ranking.candidates)):
        ids = table["id"].cast(pl.String)
        for name in ids.filter(ids.str.contains(r"\s")):
            raise InputError(
                f"The {kind} id {name!r} has a space, which separates the fields of a TREC run. "
                "Change the id, or write another format."
            )


def write_run(ranked: pl.DataFrame, path: Path) -> None:
    rows = ranked.select("query_id", "candidate_id", "rank", "prediction").iter_rows()
    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{query} Q0 {entry} {rank} {score!r} stsjax\n" for query, entry, rank, score in rows)
