"""The pairs that a command works on: read, joined to their key and labels, checked and announced."""

import argparse
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import polars as pl

from stsjax.cli import flags, terminal
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import as_pairs
from stsjax.errors import CellError, InputError, check_choice, notify
from stsjax.features.sets import SETS, check_lengths
from stsjax.io.table import Table
from stsjax.scoring import grading, insight
from stsjax.scoring.scorer import Scorer
from stsjax.sheets.columns import choose_columns
from stsjax.sheets.files import read_table, rereadable
from stsjax.sheets.labelling import ReturnedLabels
from stsjax.sheets.names import slug
from stsjax.sheets.sheet import Sheet, as_sheet, join_key

PERCENT = LabelRange(0.0, 100.0)  # what a scorer works in, where questions have different maximum points


class Source:
    """A file of pairs, which can be gone through any number of times, whole or in chunks.

    With a `saved` scorer, its features, levels and scale apply.
    """

    def __init__(
        self,
        args: argparse.Namespace,
        chunks: Callable[[], Iterator[Table]],
        saved: Scorer | None,
        default_task: str | None,
    ) -> None:
        self._args, self._chunks, self.saved = args, chunks, saved
        settings = flags.settings(args) | (insight.settings(saved) if saved else {})
        self._features = settings.get("features", ["encoder"])
        self._key = read_beside(args.key, args) if args.key else None
        named = [level for level in settings.get("levels", []) if level != "task"]
        if saved:  # a file with no domains is a new one
            named = [level for level in named if level != "domain"]
        if self._key and not saved:
            named = [level for level in named if slug(level) != "question"]
        first = next(chunks())
        self._parse = self._parser(first, named, default_task)
        self.first = self._parse(first)
        own = self.first.roles.get("max_points")
        self._maxima_origin = f"the column {own!r}" if own else "the key"
        outer = settings["levels"] if saved else named
        if not saved and "levels" not in settings and "domain" in self.first.pairs.columns:
            outer = ["domain"]
        self.levels: list[str] = [*outer, "question"] if self._key and not saved else outer
        self._labels = ReturnedLabels(
            (read_beside(path, args) for path in args.labels), lambda: map(self._parse, chunks())
        )
        self._survey()

    def sheets(self) -> Iterator[Sheet]:
        """The chunks, whose pairs are as `scoring.grading` takes them."""
        return map(self._checked, self._labels.merged(map(self._parse, self._chunks())))

    @cached_property
    def sheet(self) -> Sheet:
        [whole] = self.sheets()
        return whole

    def check_labels(self, scale: LabelRange | None) -> None:
        """Refuse graded labels outside their question's scale."""
        if scale is None or not scale.bounded or not self.labelled:
            return
        stated = self.maxima or self._args.label_range
        if self.saved and scale == PERCENT and self.levels[-1:] == ["question"] and not stated:
            raise InputError(
                "The model works in percent of each question's points. Give the maximum points in a --key, "
                "or --range 0 100 if these labels are percentages."
            )
        for sheet in self.sheets():
            pairs = sheet.pairs.with_columns(pl.col("max_points").fill_null(scale.high))
            outside = (pl.col("task") != "asr") & ~pl.col("label").is_between(scale.low, "max_points")
            for pair in pairs.select(outside).to_series().arg_true():
                mend = "give the scale in use with --range LOW HIGH"
                mend = "fit a model on that scale" if self.saved else mend
                mend = self._maxima_origin if self.maxima else mend
                raise InputError(
                    f"{sheet.where(pair)}: {pairs['label'][pair]:g} is outside the range {scale.low:g} to "
                    f"{pairs['max_points'][pair]:g}. Correct it, or {mend}."
                )

    def new_scorer(self, scale: LabelRange | None) -> Scorer:
        """Where there are labels they tell the tasks, so that a later update may bring another."""
        task = next(iter(self.tasks)) if len(self.tasks) == 1 and not self.labelled else None
        # The default level stays unnamed, so that the scorer takes tables that lack it.
        levels = None if self.levels == ["domain"] else self.levels
        return flags.new_scorer(self._args, task=task, levels=levels, label_range=scale and scale[:2])

    def learn(self, pairs: pl.DataFrame) -> Scorer:
        """A scorer that knows the labels of these pairs, as well as all that the saved one knew."""
        self.check_labels(self.scale)
        if self.saved and not self.labelled:
            return self.saved
        scorer = self.saved or self.new_scorer(self.scale)
        return scorer.update(grading.for_scorer(scorer, pairs))

    def __str__(self) -> str:
        counts = [_counted(self.rows, "row"), *[_counted(self.pairs, "answer")] * self.first.wide]
        counts.append(f"{self.labelled:,} labelled")
        counts[-1] += f" ({self.returned:,} from --labels)" if self._args.labels else ""
        counts.append(_counted(len(self._domains), "domain"))
        counts += [_counted(len(self._references), "question")] * bool(self._references)
        scale = insight.scale(self.saved) if self.saved else self.scale
        told = "not given" if scale is None else f"{scale.low:g} to {scale.high:g}"
        if scale and self.maxima:
            maxima = " or ".join(f"{most:g}" for most in sorted(self.maxima))
            told = f"{scale.low:g} to {maxima}, by {self._maxima_origin}"
        told = "0 or 1" if set(self.tasks) == {"asr"} else told
        return (
            f"Read {self.first.table.source}: {', '.join(counts)}; task {', '.join(self.tasks)}; "
            f"scale {told}; {self.first}."
        )

    def _parser(self, first: Table, levels: list[str], default_task: str | None) -> Callable[[Table], Sheet]:
        """The first chunk decides which column is which."""
        args, key = self._args, self._key
        known = insight.tasks(self.saved) if self.saved else []
        numeric = [name for name in self._features if name not in SETS]
        if key:
            if args.task not in (None, "sas") or numeric:
                raise InputError(
                    "--key is for grading from the texts alone. Leave out --task and --features."
                )
            self._task: str | None = "sas"
            return lambda table: join_key(table, key, overrides=args.columns, levels=levels)
        for name in numeric:
            if name not in args.columns and slug(name) not in map(slug, first.cells.columns):
                check_choice(f"feature set or column of {first.source}:", name, [*SETS, *first.cells.columns])
        columns = choose_columns(
            first,
            task=args.task,
            default_task=known[0] if len(known) == 1 else default_task,
            overrides=args.columns,
            levels=levels,
            numeric=numeric,
            need_texts=len(numeric) < len(self._features),
        )
        if len(known) > 1 and not (columns.task or "task" in columns.roles):
            raise InputError(f"The model serves {' and '.join(known)}. Say which this file is, with --task.")
        self._task = columns.task
        return lambda table: as_sheet(table, columns)

    def _checked(self, sheet: Sheet) -> Sheet:
        """Raise here all that the scorer would, so that the message can name the file's own line."""
        absent = {"max_points": pl.lit(None, pl.Float64)} | {level: pl.lit("") for level in self.levels}
        pairs = sheet.pairs.with_columns(**{k: v for k, v in absent.items() if k not in sheet.pairs.columns})
        try:
            pairs = as_pairs(pairs, task=self._task, levels=self.levels, need_text=False)
            check_lengths(pairs)
        except CellError as error:
            raise InputError(f"{sheet.where(error.row, error.column)}: {error.fault}") from None
        except InputError as error:
            found = re.match(r"Row (?P<row>\d+): (?=the (?P<role>\w+))", str(error))
            found = found or re.match(r"(?P<role>\w+) in row (?P<row>\d+)", str(error))
            if not found:
                raise
            rest = str(error)[found.end() :]
            rest = f"the text{rest}" if rest.startswith(" ") else rest
            raise InputError(f"{sheet.where(int(found['row']) - 1, found['role'])}: {rest}") from None
        return replace(sheet, pairs=pairs)

    def _survey(self) -> None:
        """Go through the whole file, so that a fault on its last line shows before the long work."""
        self.rows = self.pairs = self.labelled = self.returned = 0
        self.tasks: Counter[str] = Counter()
        self.maxima: set[float] = set()
        self._domains: set[tuple[str, ...]] = set()
        self._references: dict[tuple[str, ...], set[str]] = {}
        for sheet in self.sheets():
            pairs = sheet.pairs
            self.rows += sheet.table.cells.height
            self.pairs += pairs.height
            self.labelled += pairs["label"].count()
            self.returned += len(sheet.origins)
            self.tasks.update(pairs["task"])
            self.maxima.update(pairs["max_points"].drop_nulls().unique())
            names = pairs.with_columns(pl.col(level).str.to_lowercase() for level in self.levels)
            domain = [level for level in self.levels if level != "question"]
            self._domains.update(names.select("task", *domain).unique().iter_rows())
            questions = [*self.levels, *(name for name in ("prompt", "text_a") if name not in self.levels)]
            for row in names.filter(task="sas").select(questions).unique().iter_rows(named=True):
                question = (*(row[level] for level in self.levels), row["prompt"] or row["text_a"])
                self._references.setdefault(question, set()).add(row["text_a"])
            _warn_if_graded_before(sheet)
        for question, references in self._references.items():
            if len(references) > 1:
                notify(
                    f"The question {question[-1][:60]!r} has {len(references)} different references. "
                    "If these are different questions, name the column that tells them apart with --levels."
                )
                break
        self.scale = self._scale()
        own = self.saved and insight.settings(self.saved)["task"]
        if own and set(self.tasks) != {own}:
            raise InputError(f"The model is for {own} alone, and this file has {', '.join(self.tasks)} rows.")

    def _scale(self) -> LabelRange | None:
        """The scale that was stated: by the flag, the saved model or the maximum points."""
        scale = LabelRange.given(self._args.label_range) if self._args.label_range else None
        if self.saved and (self.maxima or scale or insight.fitted(self.saved).options.scale):
            scale = insight.scale(self.saved)
        if not self.maxima:
            return scale
        if scale is None:
            return LabelRange(0.0, max(self.maxima)) if len(self.maxima) == 1 else PERCENT
        if self.maxima != {scale.high} and (scale.low or not self.saved):
            mend = "Fit a model with these maximum points" if self.saved else "Leave --range out"
            raise InputError(
                f"The maximum points in {self._args.key or self.first.table.source} do not fit the range "
                f"{scale.low:g} to {scale.high:g}. {mend}, or correct {self._maxima_origin}."
            )
        return scale


@contextmanager
def opened(
    args: argparse.Namespace, saved: Scorer | None, rows: int | None, default_task: str | None = None
) -> Iterator[Source]:
    """Yield the file in chunks of `rows`, after one line about it, and then the notices of reading it."""
    with ExitStack() as stack:
        try:
            with warnings.catch_warnings(record=True) as notices:
                chunks = stack.enter_context(
                    rereadable(args.input, rows, encoding=args.encoding, sheet=args.sheet)
                )
                if rows is None:
                    chunks = list(chunks()).__iter__
                source = Source(args, chunks, saved, default_task)
            terminal.say(str(source))
        finally:
            for notice in notices:
                warnings.warn(notice.message, stacklevel=1)
        yield source


def read(args: argparse.Namespace, saved: Scorer | None, default_task: str | None = None) -> Source:
    """The whole file, in memory."""
    with opened(args, saved, None, default_task) as source:
        return source


def read_beside(path: str | Path, args: argparse.Namespace) -> Table:
    """A key or a file of labels may have been saved otherwise, so the flags apply only where they must."""
    if str(path) != "-" and (args.encoding or args.sheet):
        try:
            return read_table(path, encoding=args.encoding and "utf-8")
        except InputError:
            pass
    return read_table(path, encoding=args.encoding, sheet=args.sheet)


def _warn_if_graded_before(sheet: Sheet) -> None:
    """Only `grade` leaves labels that equal their predictions and yet have an interval."""
    for slot in sheet.slots:
        columns = [f"{slot.answer} " * sheet.wide + name for name in grading.NUMBERS]
        if slot.grade and set(columns) <= set(sheet.table.cells.columns):
            cells = zip(*map(sheet.table.texts, [slot.grade, *columns]), strict=True)
            made = [grade == prediction for grade, prediction, lower, upper in cells if lower != upper]
            if 2 * sum(made) > len(made):
                notify(
                    f"{sheet.table.source} looks like an output of `stsjax grade`, and the grades that were "
                    "filled in now count as your own. Start from the original sheet."
                )


def _counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
