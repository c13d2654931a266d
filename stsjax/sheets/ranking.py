"""Tables with one text a row: the queries and the candidates of a ranking."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import polars as pl

from stsjax.data.frames import to_polars
from stsjax.errors import InputError, check_choice
from stsjax.io.cells import tidy
from stsjax.io.table import MAX_CELL_LENGTH, Table
from stsjax.sheets import names
from stsjax.sheets.columns import Chooser, describe
from stsjax.sheets.frames import Frame


@dataclass(frozen=True, eq=False)
class Ranking:
    """Queries and candidates, row for row as in their tables. `str` describes the columns chosen."""

    queries: pl.DataFrame  # id, text, right (the row of the right candidate, or null)
    candidates: pl.DataFrame  # id, text
    roles: Mapping[str, str]

    def __str__(self) -> str:
        return describe(self.roles)

    def frames(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Both tables under the usual column names, from which `to_ranking` finds the same again."""
        label = self.candidates["id"].gather(self.queries["right"])
        return self.queries.select("id", "text", label=label), self.candidates


def to_ranking(
    queries: Any,
    candidates: Any,
    *,
    overrides: Mapping[str, str] | None = None,
    max_characters: int = MAX_CELL_LENGTH,
) -> Ranking:
    """Find each table's text and id, and each query's right entry, named by a candidate's id or text.

    Either may be a `Table`, a Polars or pandas DataFrame, or strings. The roles are text_a, query_id and
    label for the queries, and text_b and candidate_id for the candidates. With no id column, rows are
    numbered from 1.
    """
    queries, candidates = _table(queries, "`queries`"), _table(candidates, "`candidates`")
    if not candidates.cells.height:
        raise InputError("There are no candidates to rank. Give at least one.")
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
    for chooser, role, header in ((asks, "text_a", "query"), (offers, "text_b", "candidate")):
        advice = f', or call it "{header}"'
        chooser.require(role, f"the {header}", advice, advice)
    asked = _texts(queries, asks.roles["text_a"], max_characters)
    asked = asked.insert_column(0, _ids(queries, asks.roles.get("query_id"), asked["text"]).alias("id"))
    offered = _texts(candidates, offers.roles["text_b"], max_characters)
    offered = offered.insert_column(0, _ids(candidates, offers.roles.get("candidate_id")).alias("id"))
    right = [None] * asked.height if "label" not in asks.roles else _right(asks, offers, offered)
    return Ranking(
        asked.with_columns(right=pl.Series(right, dtype=pl.Int64)), offered, asks.roles | offers.roles
    )


def _table(given: Any, source: str) -> Table:
    if isinstance(given, Table):
        return given
    if hasattr(given, "columns"):
        cells = to_polars(given)
    elif isinstance(given, Iterable) and not isinstance(given, Mapping):
        texts = [given] if isinstance(given, str) else list(given)
        for row, text in enumerate(texts, 1):
            if not isinstance(text, str):
                raise InputError(f"{source}, row {row}: {text!r:.60} is not a string. Give each row a text.")
        cells = pl.DataFrame({"text": texts}, schema={"text": pl.String})
    else:
        raise InputError(f"{source} is a {type(given).__name__}. Give a list of strings or a DataFrame.")
    return Frame.of(cells, source)


def _texts(table: Table, text: str, max_characters: int) -> pl.DataFrame:
    texts = pl.Series(table.texts(text), dtype=pl.String)
    for row in (texts.str.len_chars() > max_characters).arg_true():
        raise InputError(
            f"{table.where(row, text)}: over {max_characters:,} characters, the limit for a text. "
            "Shorten it, or split it over several rows."
        )
    return pl.DataFrame({"text": texts})


def _ids(table: Table, column: str | None, texts: pl.Series | None = None) -> pl.Series:
    """Whole numbers keep their type, so that the results join with the user's table.

    With `texts`, rows that have the same text may share an id.
    """
    if column is None:
        return pl.int_range(1, table.cells.height + 1, eager=True).cast(pl.String)
    ids = [name.strip() for name in table.texts(column)]
    firsts: dict[str, int] = {}
    for row, name in enumerate(ids):
        first = firsts.setdefault(normalize("NFC", name), row)
        if not name or (first != row and (texts is None or texts[first] != texts[row])):
            cause = f"the id {name!r} stands twice" if name else "no id"
            raise InputError(f"{table.where(row, column)}: {cause}. Give each row an id of its own.")
    return table.cells[column] if table.cells[column].dtype.is_integer() else pl.Series(ids, dtype=pl.String)


def _right(asks: Chooser, offers: Chooser, offered: pl.DataFrame) -> list[int | None]:
    rows = {tidy(text): row for row, text in reversed(list(enumerate(offered["text"])))}
    # Row numbers name no entry: the user's might start at 0, or count the header.
    ids = (
        {normalize("NFC", str(name)): row for row, name in enumerate(offered["id"])}
        if "candidate_id" in offers.roles
        else {}
    )
    column = asks.roles["label"]
    right = []
    for row, written in enumerate(asks.table.texts(column)):
        name = normalize("NFC", written.strip())
        # A column of whole numbers with gaps often comes back from pandas as 7.0.
        found = ids.get(name, ids.get(name.removesuffix(".0"), rows.get(tidy(name)))) if name else None
        if name and found is None:
            raise InputError(
                f"{asks.table.where(row, column)}: {name[:60]!r} is not the id or the text of an entry of "
                f"{offers.table.source}. Correct it, or leave the cell empty."
            )
        right.append(found)
    return right
