"""This module reads a command's files as its options say, and tells the user what was read."""

import argparse
import warnings
from typing import TYPE_CHECKING

from stsjax.cli import options, terminal
from stsjax.errors import InputError

if TYPE_CHECKING:
    from stsjax.api.scorer import Scorer
    from stsjax.sheets.ranking import Ranking
    from stsjax.sheets.sheet import Sheet

FOR_PAIRS = ("key", "key_sheet", "task", "levels", "label_range", "step", "by", "missing", "zeros_are_grades")


def read_sheet(
    args: argparse.Namespace, scorer: "Scorer", default_task: str | None = None, chunk_rows: int | None = None
) -> "Sheet":
    """Read the file of pairs. One line about it comes before the notices of reading it."""
    try:
        with warnings.catch_warnings(record=True) as notices:
            sheet = read_pairs(args, scorer, default_task, chunk_rows)
        terminal.say(str(sheet))
    finally:
        for notice in notices:
            warnings.warn(notice.message, stacklevel=1)
    return sheet


def read_pairs(
    args: argparse.Namespace, scorer: "Scorer", default_task: str | None = None, chunk_rows: int | None = None
) -> "Sheet":
    return scorer.read(
        args.input,
        task=args.task,
        default_task=default_task,
        label_range=args.label_range,
        columns=args.columns,
        key=args.key or None,
        key_sheet=args.key_sheet,
        labels=args.labels,
        missing=args.missing,
        zeros_are_grades=args.zeros_are_grades,
        sheet=args.sheet,
        encoding=args.encoding,
        chunk_rows=chunk_rows,
    )


def read_list(args: argparse.Namespace) -> "Ranking":
    """Read the queries, if there are any, and their list."""
    from stsjax.sheets.lists import read_list

    if given := [name for name in FOR_PAIRS if getattr(args, name, None)]:
        raise InputError(f"{options.flag(given[0])} is for a file of pairs. Leave it out for a list.")
    ranking = read_list(
        args.input,
        args.candidates,
        columns=args.columns,
        labels=args.labels,
        sheet=args.sheet,
        encoding=args.encoding,
    )
    if args.input:
        terminal.say(str(ranking))
    return ranking
