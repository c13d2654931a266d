"""Files with one text a row: the queries and the candidates of a ranking."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from stsjax.data.tables import names
from stsjax.data.tables.cells import tidy
from stsjax.data.tables.columns import Chooser, describe
from stsjax.data.tables.table import Table
from stsjax.errors import InputError, check_choice


@dataclass(frozen=True, eq=False)
class Ranking:
    """Queries and candidates, row for row as in their tables. `str` describes the columns chosen."""

    queries: pl.DataFrame  # id, text, right (the row of the right candidate, or null)
    candidates: pl.DataFrame  # id, text
    roles: Mapping[str, str]

    def __str__(self) -> str:
        return describe(self.roles)


def to_ranking(queries: Table, candidates: Table, *, overrides: Mapping[str, str] | None = None) -> Ranking:
    """Find each table's text and id, and each query's right entry, named by a candidate's id or text.

    The roles are text_a, query_id and label for the queries, and text_b and candidate_id for the candidates.
    With no id column, rows are numbered from 1.
    """
    overrides = overrides or {}
    query_roles, candidate_roles = ("text_a", "query_id", "label"), ("text_b", "candidate_id")
    for role in overrides:
        check_choice("role in --column:", role, query_roles + candidate_roles)
    asks = Chooser(queries, {role: overrides[role] for role in query_roles if role in overrides})
    asks.choose("text_a", {"texta"}, names.QUERY, {"text"}, {"question"}, {"sentence"})
    asks.choose("query_id", {"queryid", "qid"}, {"id"})
    asks.choose("label", names.RIGHT_ENTRY, names.ENTRY_ID)
    offers = Chooser(candidates, {role: overrides[role] for role in candidate_roles if role in overrides})
    offers.choose("text_b", {"textb"}, names.CANDIDATE, {"text"}, {"question"}, {"answer", "sentence"})
    offers.choose("candidate_id", names.ENTRY_ID, {"id"})
    asked = _texts(queries, asks.require("text_a", "the query"), asks.roles.get("query_id"))
    offered = _texts(candidates, offers.require("text_b", "the candidate"), offers.roles.get("candidate_id"))
    right = [None] * asked.height if "label" not in asks.roles else _right(asks, offers, offered)
    return Ranking(
        asked.with_columns(right=pl.Series(right, dtype=pl.Int64)), offered, asks.roles | offers.roles
    )


def _texts(table: Table, text: str, id_column: str | None) -> pl.DataFrame:
    ids = [str(row + 1) for row in range(table.cells.height)]
    if id_column is not None:
        ids = [name.strip() for name in table.texts(id_column)]
        seen = {""}
        for row, name in enumerate(ids):
            if name in seen:
                cause = f"the id {name!r} stands twice" if name else "no id"
                raise InputError(f"{table.where(row, id_column)}: {cause}. Give each row an id of its own.")
            seen.add(name)
    return pl.DataFrame({"id": ids, "text": table.texts(text)})


def _right(asks: Chooser, offers: Chooser, offered: pl.DataFrame) -> list[int | None]:
    rows = {tidy(text): row for row, text in reversed(list(enumerate(offered["text"])))}
    # Row numbers name no entry: the user's might start at 0, or count the header.
    ids = {name: row for row, name in enumerate(offered["id"])} if "candidate_id" in offers.roles else {}
    column = asks.roles["label"]
    right = []
    for row, written in enumerate(asks.table.texts(column)):
        name = written.strip()
        # A column of whole numbers with gaps often comes back from pandas as 7.0.
        found = ids.get(name, ids.get(name.removesuffix(".0"), rows.get(tidy(name)))) if name else None
        if name and found is None:
            raise InputError(
                f"{asks.table.where(row, column)}: {name[:60]!r} is not the id or the text of an entry of "
                f"{offers.table.source}. Correct it, or leave the cell empty."
            )
        right.append(found)
    return right
