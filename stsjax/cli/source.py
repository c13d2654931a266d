"""The pairs that a command works on: loaded as the flags say, and held to a saved model if there is one."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import polars as pl

from stsjax.cli import flags, terminal
from stsjax.config import AUTO
from stsjax.data.label_range import LabelRange
from stsjax.errors import CellError, InputError
from stsjax.features.recipe import DEFAULT_SET
from stsjax.features.sets import SETS
from stsjax.io.table import Table
from stsjax.model.likelihoods import Gaussian
from stsjax.scoring.inputs import check_features
from stsjax.scoring.scorer import Scorer
from stsjax.scoring.tables import check_likelihood
from stsjax.sheets.files import read_beside, rereadable
from stsjax.sheets.key_files import answers_sheet, read_key_file
from stsjax.sheets.load import LoadedPairs
from stsjax.sheets.scale import PERCENT
from stsjax.sheets.sheet import Request
from stsjax.tasks import TASKS


class Source(LoadedPairs):
    """A command's file of pairs. With a `saved` scorer, its tasks, features, levels and range apply."""

    def __init__(
        self,
        args: argparse.Namespace,
        table: Table | Callable[[], Iterator[Table]],
        saved: Scorer | None,
        default_task: str | None,
        key: Table | None,
    ) -> None:
        self._args, self.saved = args, saved
        known = saved.tasks_ if saved else []
        features = saved.feature_names if saved else flags.settings(args).get("features", [DEFAULT_SET])
        numeric = [name for name in features if name not in SETS]
        if numeric and key is None:
            first = table if isinstance(table, Table) else next(table())
            check_features(numeric, [*first.cells.columns, *args.columns], first.source)
        request = Request(
            task=args.task,
            default_task=known[0] if len(known) == 1 else default_task,
            numeric=numeric,
            need_texts=len(numeric) < len(features),
            columns=args.columns,
            key=key,
            missing=args.missing,
            zeros_are_grades=args.zeros_are_grades,
            # A saved model settles the range, but a percentage is still a share of the one that was stated.
            label_range=args.label_range and LabelRange.given(args.label_range),
        )
        labels = [read_beside(path, encoding=args.encoding, sheet=args.sheet) for path in args.labels]
        stated = None if saved else args.label_range
        levels = saved.levels_ if saved else args.levels
        super().__init__(table, request, levels, bool(saved), stated, labels)
        if saved:
            self._hold_to(saved, known, saved.task)
        elif stated and self.label_range and self.summary.maxima - {self.label_range.high}:
            raise self.misfit(self.label_range, "Leave --range out")

    def check_labels(self, label_range: LabelRange | None, mend: str | None = None) -> None:
        if not self.saved:
            super().check_labels(label_range, mend)
            return
        stated = self.summary.maxima or self._args.label_range
        if (
            label_range == PERCENT
            and self.levels[-1:] == ["question"]
            and self.summary.labelled
            and not stated
        ):
            raise InputError(
                "The model works in percent of each question's points. Give the maximum points in a --key, "
                "or --range 0 100 if these labels are percentages."
            )
        super().check_labels(label_range, mend or "fit a model on that scale")

    def check_likelihood(self, scorer: Scorer, label_range: LabelRange | None) -> None:
        """Refuse a label that the scorer's likelihood cannot give, and name its place in the file."""
        if label_range is None or scorer.likelihood == AUTO:
            return
        for sheet in self.sheets():
            try:
                check_likelihood(sheet.pairs, label_range, scorer.likelihood, scorer.step)
            except CellError as error:
                raise InputError(f"{sheet.where(error.row)}: {error.fault}") from None

    def check_gradable(self) -> None:
        if any(TASKS[task].ranked for task in self.tasks):
            raise InputError("These rows are for ranking, and have no grades to fill in. Use `stsjax score`.")
        if self.label_range is None:
            raise InputError(
                "The scale is unknown, and the highest grade so far need not be full marks. State it, as in "
                "--range 0 5, or give each question's maximum points in a column 'Max points' or a --key."
            )

    def new_scorer(self, label_range: LabelRange | None) -> Scorer:
        """Where there are labels they tell the tasks, so that a later update may bring another."""
        task = self.tasks[0] if len(self.tasks) == 1 and not self.summary.labelled else None
        # The default level stays unnamed, so that the scorer takes tables that lack it.
        levels = None if self.levels == ["domain"] else self.levels
        decided = {"task": task, "levels": levels, "label_range": label_range and label_range[:2]}
        if label_range and not label_range.bounded and self._args.likelihood in (None, AUTO):
            decided["likelihood"] = Gaussian.name  # the ends are only those of the labels so far
        return flags.new_scorer(self._args, **decided)

    def learn(self, pairs: pl.DataFrame) -> Scorer:
        """A scorer that knows the labels of these pairs, as well as all that the saved one knew."""
        self.check_labels(self.label_range)
        if self.saved and not self.summary.labelled:
            return self.saved
        scorer = self.saved or self.new_scorer(self.label_range)
        self.check_likelihood(scorer, self.label_range)
        return scorer.update(pairs)

    def __str__(self) -> str:
        return self.describe(self.saved.label_range_ if self.saved else self.label_range)

    def _hold_to(self, saved: Scorer, known: list[str], only_task: str | None) -> None:
        """Take the model's range, unless it was only a guess, and refuse pairs that it cannot serve."""
        if len(known) > 1 and not self.names_tasks:
            raise InputError(f"The model serves {' and '.join(known)}. Say which this file is, with --task.")
        own, maxima = saved.label_range_, self.summary.maxima
        if own.low != 0 and maxima - {own.high}:
            raise self.misfit(own, "Fit a model with these maximum points")
        stated = maxima or self._args.label_range or saved.label_range
        self.label_range = own if stated else None
        if only_task and self.tasks != [only_task]:
            raise InputError(
                f"The model is for {only_task} alone, and this file has {', '.join(self.tasks)} rows."
            )


@contextmanager
def opened(
    args: argparse.Namespace, saved: Scorer | None, rows: int | None, default_task: str | None = None
) -> Iterator[Source]:
    """Yield the file in chunks of `rows`, after one line about it, and then the notices of reading it."""
    with ExitStack() as stack:
        try:
            with warnings.catch_warnings(record=True) as notices:
                key = read_key_file(
                    args.input, args.key or None, args.key_sheet, encoding=args.encoding, sheet=args.sheet
                )
                sheet = answers_sheet(args.input, args.key or None, args.key_sheet, args.sheet)
                chunks = stack.enter_context(
                    rereadable(args.input, rows, encoding=args.encoding, sheet=sheet)
                )
                source = Source(args, chunks if rows else next(chunks()), saved, default_task, key)
            terminal.say(str(source))
        finally:
            for notice in notices:
                warnings.warn(notice.message, stacklevel=1)
        yield source


def read(args: argparse.Namespace, saved: Scorer | None, default_task: str | None = None) -> Source:
    """The whole file, in memory."""
    with opened(args, saved, None, default_task) as source:
        return source
