"""Ranked candidates as a TREC run, the format that trec_eval reads."""

import math
from pathlib import Path

import polars as pl

from stsjax.errors import InputError
from stsjax.io.write import replacing

RELATIVE_GAP, LEAST_GAP = 2.0**-22, 1e-30  # two numbers this far apart stay apart in single precision


def is_run(path: str | Path) -> bool:
    """Say whether an output's name asks for a TREC run."""
    return Path(path).suffix.lower() in (".trec", ".run")


def check_ids(queries: pl.Series, candidates: pl.Series) -> None:
    for kind, column in (("query", queries), ("candidate", candidates)):
        ids = column.cast(pl.String)
        for name in ids.filter(ids.str.contains(r"\s")):
            raise InputError(
                f"The {kind} id {name!r} has a space, which separates the fields of a TREC run. "
                "Change the id, or write another format."
            )


def write_run(ranked: pl.DataFrame, path: Path, *, force: bool = False) -> None:
    """Write a TREC run. Its scores strictly decrease in single precision, by which trec_eval sorts."""
    with replacing(path, force=force) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        for (query,), own in ranked.group_by("query_id", maintain_order=True):
            ceiling = math.inf
            for place, (entry, score) in enumerate(own.select("candidate_id", "prediction").iter_rows(), 1):
                written = min(score, ceiling)
                file.write(f"{query} Q0 {entry} {place} {written!r} stsjax\n")
                ceiling = written - max(abs(written) * RELATIVE_GAP, LEAST_GAP)
