"""Tables with one text a row: the queries and the candidates of a ranking."""

import hashlib
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl
from cachetools import LRUCache, cached

from stsjax.data.frames import to_polars
from stsjax.data.pairs import MAX_CHARACTERS
from stsjax.errors import InputError, check_choice, notify
from stsjax.io.cells import tidy
from stsjax.io.table import Table, check_calculated
from stsjax.io.write import check_output, write_table
from stsjax.sheets import names, trec
from stsjax.sheets.columns import Chooser, describe
from stsjax.sheets.frames import Frame

NONE = "none"  # the label of a query that no entry answers
RIGHT_ENTRY = "right entry"  # the header under which `suggest` asks for labels
NO_ANSWER = -1  # the value of `right` for such a query
LABEL = (names.RIGHT_ENTRY, names.ENTRY_ID, names.slugs("intent"))
ANSWER = ("answer", "answertext", "response", "reply")
ANSWER_CHARACTERS = 1000  # Only the start of an answer is read, since that shows its topic.
LISTS_IN_MEMORY = 4


@dataclass(frozen=True, eq=False)
class Ranking:
    """Queries and candidates, row for row as in their tables. `str` says in one line what was read."""

    queries: pl.DataFrame  # id, text, right (the row of the right candidate, `NO_ANSWER`, or null)
    candidates: pl.DataFrame  # id, text. Rows that share an id are wordings of one entry.
    answers: pl.Series  # each candidate's answer, or ""
    roles: Mapping[str, str]
    asked: Table
    offered: Table
    unknown: Sequence[int]  # the rows of the queries whose label names no entry, and so is left out
    files: Sequence[str] = ()  # the paths that were read, which no output may replace

    def __str__(self) -> str:
        right = self.queries["right"]
        unanswered = f", {count:,} with none" if (count := (right == NO_ANSWER).sum()) else ""
        return (
            f"Read {len(right):,} queries, {right.count() - count:,} with a right entry{unanswered}, and "
            f"{self.candidates.height:,} candidates: {describe(self.roles)}."
        )

    @property
    def has_ids(self) -> bool:
        return "candidate_id" in self.roles

    def with_queries(self, queries: pl.DataFrame) -> "Ranking":
        return replace(self, queries=queries, unknown=())

    def unlabelled(self) -> "Ranking":
        return self.with_queries(self.queries.with_columns(right=pl.lit(None, pl.Int64)))

    def check_output(self, path: str | Path) -> None:
        """Refuse, before the long work, ids that the output's format cannot hold."""
        if trec.is_run(path):
            trec.check_ids(self.queries["id"], self.candidates["id"])

    def write(self, results: pl.DataFrame, path: str | Path, *, force: bool = False) -> None:
        """Write a result of `rank`, `suggest` or `duplicates`, in the dialect of the table that was read.

        A name that ends in .trec or .run gives a TREC run. The file can never be one of the inputs.
        """
        self.check_output(path)
        if trec.is_run(path):
            check_output(path, self.files, table=False)
            trec.write_run(results, Path(path).expanduser(), force=force)
            return
        like = self.asked if self.queries.height or not isinstance(self.asked, Frame) else self.offered
        table = Table(
            results, range(results.height), like.source, replace(like.dialect, quoted=True, titles=())
        )
        write_table(table, path, inputs=self.files, force=force)

    def check_unknown(self, may_be_retired: bool) -> None:
        """Report the labels that name no entry. If most do, raise an error, unless they `may_be_retired`."""
        if not self.unknown:
            return
        row, column = self.unknown[0], self.roles["label"]
        fault = (
            f"{self.asked.where(row, column)}: {self.asked.texts(column)[row].strip()[:60]!r} is not the id "
            f"or the text of an entry of {self.offered.source}."
        )
        if not may_be_retired and len(self.unknown) >= self.queries["right"].count():
            raise InputError(f"{fault} Correct it, write `{NONE}` for no answer, or leave the cell empty.")
        notify(f"{fault} Dropped {len(self.unknown):,} such labels, as those of retired entries.")

    def kept(self, headers: Sequence[str], taken: Collection[str]) -> pl.DataFrame:
        """Return `candidate_id` and each entry's first value in these columns. No name may be `taken`."""
        if not headers:
            return pl.DataFrame()
        columns = list(dict.fromkeys(map(Chooser(self.offered, {}).find, headers)))
        if clashes := [column for column in columns if column in taken]:
            raise InputError(
                f"The results have a column {clashes[0]!r} of their own. Rename the list's to keep it."
            )
        table = self.offered.cells.select(columns).with_columns(candidate_id=self.candidates["id"])
        return table.group_by("candidate_id").agg(pl.all().drop_nulls().first())


def to_ranking(
    queries: Any,
    candidates: Any,
    *,
    overrides: Mapping[str, str] | None = None,
    max_characters: int = MAX_CHARACTERS,
) -> Ranking:
    """Find each table's text and id, and each query's right entry, named by a candidate's id or text.

    Either may be a `Table`, a Polars or pandas DataFrame, or strings. The roles are text_a, query_id and
    label for the queries, and text_b, candidate_id and answer for the candidates. With no id column, rows
    are numbered from 1.
    """
    queries, candidates = _table(queries, "`queries`"), _table(candidates, "`candidates`")
    if not candidates.cells.height:
        raise InputError("There are no candidates to rank. Give at least one.")
    overrides = overrides or {}
    query_roles, candidate_roles = ("text_a", "query_id", "label"), ("text_b", "candidate_id", "answer")
    for role in overrides:
        check_choice("role in --column:", role, query_roles + candidate_roles)
    asks = Chooser(queries, {role: overrides[role] for role in query_roles if role in overrides})
    asks.choose("text_a", {"texta"}, names.QUERY, {"text"}, {"question"}, {"sentence"})
    asks.choose("query_id", {"queryid", "qid"}, {"id"})
    asks.choose("label", *LABEL)
    offers = Chooser(candidates, {role: overrides[role] for role in candidate_roles if role in overrides})
    offers.choose("text_b", {"textb"}, names.CANDIDATE, {"text"}, {"question"}, {"answer", "sentence"})
    offers.choose("candidate_id", names.ENTRY_ID, {"id"}, {"intent"})
    offers.choose("answer", *({name} for name in ANSWER))
    for chooser, role, header in ((asks, "text_a", "query"), (offers, "text_b", "candidate")):
        advice = f', or call it "{header}"'
        chooser.require(role, f"the {header}", advice, advice)
    asked = _texts(queries, asks.roles["text_a"], max_characters)
    listed = _listed(offers, max_characters)
    entries, answers = listed.drop("answer"), listed["answer"]
    right, unknown = _right(asks, offers, entries) if "label" in asks.roles else ([None] * len(asked), [])
    ids = _ids(queries, asks.roles.get("query_id"), asked)
    found = pl.DataFrame({"id": ids, "text": asked, "right": pl.Series(right, dtype=pl.Int64)})
    return Ranking(found, entries, answers, asks.roles | offers.roles, queries, candidates, unknown)


def content_key(table: pl.DataFrame) -> Hashable:
    """Return a value that is equal for two tables with the same cells, types and order of rows."""
    if any(dtype.is_object() or dtype.is_nested() for dtype in table.dtypes):
        return object()  # Such cells may not be hashable, so the table counts as new.
    return hashlib.blake2b(table.hash_rows().to_numpy().tobytes()).digest(), *table.dtypes


def _list_key(offers: Chooser, max_characters: int) -> Hashable:
    cells = offers.table.cells[list(dict.fromkeys(offers.roles.values()))]
    return content_key(cells), *offers.roles.items(), max_characters


@cached(LRUCache(LISTS_IN_MEMORY), key=_list_key, lock=Lock())
def _listed(offers: Chooser, max_characters: int) -> pl.DataFrame:
    """Check a list, unless it was checked lately, and return each row's `id`, `text` and `answer`."""
    table, roles = offers.table, offers.roles
    texts = _texts(table, roles["text_b"], max_characters)
    ids = _ids(table, roles.get("candidate_id"))
    answers = _strings(table, roles["answer"]).str.head(ANSWER_CHARACTERS) if "answer" in roles else ""
    return pl.DataFrame({"id": ids, "text": texts, "answer": answers})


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


def _strings(table: Table, column: str) -> pl.Series:
    check_calculated(cells := table.cells[column])
    if cells.dtype == pl.String or cells.dtype.is_integer():
        return cells.cast(pl.String).fill_null("")
    return pl.Series(table.texts(column), dtype=pl.String)


def _texts(table: Table, column: str, max_characters: int) -> pl.Series:
    texts = _strings(table, column)
    if len(long := (texts.str.len_chars() > max_characters).arg_true()):
        raise InputError(
            f"{table.where(long[0], column)}: over {max_characters:,} characters, the limit for a text. "
            "Shorten it, or split it over several rows."
        )
    return texts


def _ids(table: Table, column: str | None, texts: pl.Series | None = None) -> pl.Series:
    """Read a table's ids. Integers keep their type, so that the results join with the user's table.

    With `texts`, only rows that have the same text may share an id.
    """
    if column is None:
        return pl.Series(np.arange(1, table.cells.height + 1)).cast(pl.String)
    ids = _strings(table, column).str.strip_chars()
    if len(blank := (ids == "").arg_true()):
        raise InputError(f"{table.where(blank[0], column)}: no id. Give each row one.")
    rows, same = pl.DataFrame({"id": ids, "text": texts}), pl.col("id").str.normalize("NFC")
    if len(twice := rows.select(pl.col("text") != pl.first("text").over(same))["text"].arg_true()):
        raise InputError(
            f"{table.where(twice[0], column)}: the id {ids[twice[0]]!r} stands twice. "
            "Give each row an id of its own."
        )
    if table.cells[column].dtype.is_integer():
        return table.cells[column]
    return rows.select(pl.first("id").over(same)).to_series()


def _right(asks: Chooser, offers: Chooser, offered: pl.DataFrame) -> tuple[list[int | None], list[int]]:
    """Return each query's right row among the candidates, and the queries whose label names no entry."""
    rows = {NONE: NO_ANSWER} | {tidy(text): row for row, text in reversed(list(enumerate(offered["text"])))}
    # A label cannot name an entry by its row number, since the user might count from 0 or count the header.
    named = offered.with_row_index().sort("text", descending=True) if "candidate_id" in offers.roles else None
    ids = {} if named is None else {normalize("NFC", str(name)): row for row, name, _ in named.iter_rows()}
    rows[NONE] = next((row for name, row in ids.items() if tidy(name) == NONE), rows[NONE])
    written = [normalize("NFC", label.strip()) for label in asks.table.texts(asks.roles["label"])]
    # A column of whole numbers with gaps often comes back from pandas as 7.0.
    right = [
        ids.get(name, ids.get(name.removesuffix(".0"), rows.get(tidy(name)))) if name else None
        for name in written
    ]
    return right, [row for row, name in enumerate(written) if name and right[row] is None]
