"""This module keeps the page's marks in an ordinary file of labels, which is the only store."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import openpyxl
import polars as pl

from stsjax.errors import InputError
from stsjax.io.table import Table
from stsjax.io.write import digest_of, write_own_file
from stsjax.sheets.files import read_table
from stsjax.sheets.labelling import label_column, read_checks, to_label
from stsjax.sheets.names import slug
from stsjax.sheets.sheet import Sheet

COMMENT, FOUND, _PAIR = "your comment", "key points found", "(pair)"


class Mark(NamedTuple):
    points: float
    is_check: bool | None = False
    comment: str = ""
    found: tuple[int, ...] | None = None  # the key points that were ticked, numbered from 1


class LabelFile:
    """A label file holds the marks by pair. Any other rows and columns that it has are kept.

    Args:
        path: The file, which is created if it is absent.
        sheet: The sheet, as read with the file if that exists.
    """

    def __init__(self, path: Path, sheet: Sheet) -> None:
        self.path, self._digest, self.marks = path, digest_of(path), dict[int, Mark]()
        self.drawn: set[int] = set()  # the random checks of `suggest` that the file leaves empty
        count = len(sheet.pairs)
        blank = to_label(sheet.whole, range(count), [False] * count)
        assert blank.form is not None
        self._label = blank.form.column
        self._check = next(name for name in reversed(blank.cells.columns) if name.endswith("check"))
        self._blank, self._headers = _as_texts(blank), dict(blank.headers)
        self._rows = self._blank.clear().with_columns(pl.Series(_PAIR, [], pl.Int64))
        if self._digest:
            self._read(sheet)
        else:
            self.change({})

    def change(self, marks: Mapping[int, Mark | None]) -> None:
        """Set these pairs' marks, or with None remove them. They are on disk when this returns."""
        if digest_of(self.path) != self._digest:
            raise InputError(
                f"{self.path} has been changed by another program, so this mark was not saved. "
                "Stop `stsjax mark` and start it again, and it will read the changes."
            )
        given = {pair: mark for pair, mark in marks.items() if mark is not None}
        given |= {pair: given[pair]._replace(is_check=True) for pair in self.drawn & given.keys()}
        rows = self._rows.filter(~pl.col(_PAIR).is_in(list(marks)).fill_null(False))
        rows = pl.concat([rows, self._rows_of(given)], how="diagonal")
        cells = rows.drop(_PAIR)
        write_own_file(
            Table(cells, range(2, cells.height + 2), str(self.path), headers=self._headers), self.path
        )
        self._rows, self._digest = rows, digest_of(self.path)
        self.marks = {pair: mark for pair, mark in self.marks.items() if pair not in marks} | given

    def _rows_of(self, marks: Mapping[int, Mark]) -> pl.DataFrame:
        def column(texts: Iterable[str]) -> pl.Series:
            return pl.Series([text or None for text in texts], dtype=pl.String)

        own = marks.values()
        cells = {
            self._check: column("" if each.is_check is None else str(each.is_check).lower() for each in own),
            self._label: column(f"{each.points:.10g}" for each in own),
            FOUND: column(
                "" if each.found is None else " ".join(f"#{at}" for at in each.found) or "none"
                for each in own
            ),
            COMMENT: column(each.comment for each in own),
        }
        return self._blank[list(marks), :].with_columns(
            **cells, **{_PAIR: pl.Series(list(marks), dtype=pl.Int64)}
        )

    def _read(self, sheet: Sheet) -> None:
        file = read_table(self.path, needs_rows=False)
        column, columns = label_column(file, sheet.first), file.cells.columns
        has_sheets = (
            file.original and len(openpyxl.load_workbook(io.BytesIO(file.original.content)).sheetnames) > 1
        )
        if (
            column is None
            or has_sheets
            or "prediction" in columns
            or any(
                slot.answer in columns
                for slot in sheet.first.slots
                if sheet.first.wide and slot.answer != "answer"
            )
        ):
            raise InputError(
                f"{self.path} is more than a plain list of labels, so the page will not write to it. "
                "Add a new file after it, as in --labels marks.csv."
            )
        checks = read_checks(file)
        pairs: list[int | None] = [None] * file.cells.height
        comments, found = (
            file.texts(name) if name in columns else [""] * len(pairs) for name in (COMMENT, FOUND)
        )
        for pair, label in sheet.last_labels:
            pairs[label.row] = pair
            ticked = tuple(int(word[1:]) for word in found[label.row].split() if word[1:].isdecimal())
            if label.value is not None:
                points = sheet.pairs.table["label"][pair]
                self.marks[pair] = Mark(
                    points, label.check, comments[label.row], ticked if found[label.row] else None
                )
            elif label.check:
                self.drawn.add(pair)
        # New rows get only the columns that the old ones have, since rows are matched by all of those.
        theirs = {slug(name): name for name in columns} | {slug(self._label): column}
        shared = {name: theirs[slug(name)] for name in self._blank.columns if slug(name) in theirs}
        self._blank, self._label = self._blank.select(**{new: old for old, new in shared.items()}), column
        self._check = (
            self._check if checks is not None or self._check not in columns else f"stsjax {self._check}"
        )
        self._rows = _as_texts(file).with_columns(pl.Series(_PAIR, pairs, pl.Int64))
        self._headers = dict(file.headers)


def _as_texts(table: Table) -> pl.DataFrame:
    return pl.DataFrame(
        {
            name: pl.Series(table.texts(name), dtype=pl.String).replace("", None)
            for name in table.cells.columns
        }
    )
