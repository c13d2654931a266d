"""A user's table, with its checked pairs and the cells that they came from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import polars as pl

from stsjax import tasks
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import VERDICT, Pairs, as_name, as_pairs, check_lengths
from stsjax.errors import InputError, check_choice
from stsjax.io.table import Table, check_calculated, joined
from stsjax.io.write import write_table
from stsjax.sheets import scale
from stsjax.sheets.carried import with_carried
from stsjax.sheets.chunk import Chunk, Request
from stsjax.sheets.earlier import with_kept_results, without_predictions
from stsjax.sheets.frames import Frame
from stsjax.sheets.grade_format import GradeFormat
from stsjax.sheets.grader_columns import find_grader_columns, with_graders
from stsjax.sheets.labelling import Label, ReturnedLabels, with_checks
from stsjax.sheets.layouts import choose_layout
from stsjax.sheets.names import slug
from stsjax.sheets.points import in_points
from stsjax.sheets.question_ids import question_ids
from stsjax.sheets.summary import Summary, point_out_missing_references, point_out_several_references
from stsjax.sheets.uploads import with_unread
from stsjax.sheets.verdicts import verdict_column, with_verdicts


class Sheet:
    """A table that has been read and checked. `str` says in one line what was read.

    Args:
        table: The whole table or, for one too long to hold, a function that reads its chunks from the top.
        request: What the user has said about the table.
        levels, fixed_levels: As for `read_sheet`.
        files: The paths that were read, which no output may replace.

    Attributes:
        levels: The tree's levels, as settled.
        label_range: The range that was stated, or else that of the maximum points, or else None.
        summary: The counts of rows, labels and tasks.
        states_range: Whether the caller stated the range for this very table, and not just for its model.
        first: The first chunk as its layout read it, with the columns that were chosen.
    """

    def __init__(
        self,
        table: Table | Callable[[], Iterator[Table]],
        request: Request,
        levels: Sequence[str] | None = None,
        fixed_levels: bool = False,
        files: Sequence[str] = (),
    ) -> None:
        self._table, self.files, self.states_range = table, files, False
        named = [level for level in levels or () if level != "task"]
        wanted = [level for level in named if level != "domain"] if fixed_levels else named
        if request.key is not None and not fixed_levels:
            wanted = named = [level for level in named if slug(level) != "question"]
        columns = dict(request.columns)
        if "student" not in named:  # Otherwise "student" in `columns` refers to the level.
            request = replace(request, student=columns.pop("student", None), columns=columns)
        if "total" not in (*named, *request.numeric):
            request = replace(request, total=columns.pop("total", None), columns=columns)
        self._reads_verdicts = VERDICT not in (*named, *request.numeric, *request.carried)
        self._verdicts = columns.pop(VERDICT, None) if self._reads_verdicts else None
        request = replace(request, columns=columns)
        first = table if isinstance(table, Table) else next(table())
        headers = [*first.cells.columns, *columns]
        for name in request.numeric if request.key is None and request.feature_sets else ():
            if slug(name) not in map(slug, headers):  # It may be a misspelt feature set.
                check_choice(
                    f"feature set or column of {first.source}:", name, [*request.feature_sets, *headers]
                )
        self._graders = find_grader_columns(first, columns.get("label", "")) if request.read_labels else []
        if self._graders:
            request = replace(request, columns=columns | {"label": "", "grader": ""})
        self._layout = choose_layout(first, replace(request, levels=wanted))
        if self._layout.needs_whole and not isinstance(table, Table):
            self._table = first = joined(table())
        self._has_label_files = bool(self._layout.label_files)
        self.first = self._chunk_of(first)
        if levels is None and "domain" in self.first.pairs.columns:
            named = ["domain"]
        adds_question = self._layout.names_questions and not fixed_levels and "question" not in named
        self.levels = [*named, "question"] if adds_question else named
        self._own = [*self.levels, *request.numeric, *request.carried]
        if self._reads_verdicts and (column := verdict_column(self.first, self._verdicts)):
            self.first = replace(self.first, description=f"{self.first}, verdict = {column!r}")
        self._labels = ReturnedLabels(self._layout.label_files, self._read, self._own)
        # Reading the whole table now reports a fault on its last line before any slow work starts.
        self.summary = Summary(self.chunks(), self.levels)
        if self.is_file:
            point_out_several_references(self.summary)
            if request.need_texts:
                point_out_missing_references(self.summary)
        self.label_range = self._settle_range(request.label_range)

    @cached_property
    def whole(self) -> Chunk:
        """The whole table as one chunk. Asking for it is an error if the table is read in chunks."""
        if not isinstance(self._table, Table):
            raise InputError(
                "This sheet is read in chunks, which only `fit` and `score` take. Leave out `chunk_rows`."
            )
        [whole] = self._checked_chunks()
        return whole

    @cached_property
    def pairs(self) -> Pairs:
        """All the pairs of a table that is held whole."""
        pass_fail = GradeFormat(self.whole).pass_or_fail() if self.whole.typed else None
        return Pairs(self.whole.pairs, self.levels, self.label_range, self._step_of_words(), pass_fail)

    def pairs_to_learn_from(self) -> Pairs:
        """Return all the pairs or, from a table that is read in chunks, only those that a fit uses."""
        if isinstance(self._table, Table):
            return self.pairs
        # An unlabelled answer is kept too, since the other answers to its question are compared with it.
        teaches = pl.col("label").is_not_null() | pl.col("task").is_in(tasks.having("has_prompt"))
        parts = (chunk.pairs.filter(teaches) for chunk in self.chunks())
        return Pairs(pl.concat(parts, how="diagonal"), self.levels, self.label_range, self._step_of_words())

    @property
    def is_file(self) -> bool:
        """Whether the table came from a file, and not from a DataFrame."""
        return not isinstance(self.first.table, Frame)

    @property
    def label_header(self) -> str:
        """The header of the column that holds the labels."""
        return self.first.roles.get("label", "label")

    @property
    def tasks(self) -> list[str]:
        """The tasks that the rows have, in the order of their first rows."""
        return list(self.summary.tasks)

    @property
    def names_tasks(self) -> bool:
        """Whether the caller, the headers or a column tell the task, in place of the default."""
        return bool(self._layout.task or "task" in self.first.roles)

    @property
    def maxima_origin(self) -> str:
        """The source of the maximum points, as messages name it."""
        column = self.first.roles.get("max_points")
        if column or not self.first.pairs.get_column("max_points", default=pl.Series()).count():
            return f"the column {column!r}" if column else "the grades"
        return self._layout.maxima_origin

    def _step_of_words(self) -> float | None:
        """Return the step between two grades, if all are words such as `pass` and on one scale."""
        words = self.summary.words
        if not self.label_range or len(self.summary.maxima) > 1 or not 0 < words == self.summary.labelled:
            return None
        return max(self.summary.maxima, default=self.label_range.high) - self.label_range.low

    def chunks(self) -> Iterator[Chunk]:
        """Go through the table from the top, and yield each chunk with its checked pairs."""
        return iter([self.whole]) if isinstance(self._table, Table) else self._checked_chunks()

    @property
    def last_labels(self) -> list[tuple[int, Label]]:
        """The rows of the last file of labels, each with the pair that it belongs to."""
        return self._labels.last

    def check_labels(self, label_range: LabelRange | None, mend: str | None = None) -> None:
        """Refuse graded labels outside their question's range.

        `mend` advises a user whose labels are right.
        """
        if label_range is None or not label_range.bounded or not self.summary.labelled:
            return
        mend = mend or "give the scale in use with --range LOW HIGH (label_range in Python)"
        for chunk in self.chunks():
            scale.check_labels(chunk, label_range, self.maxima_origin if self.summary.maxima else mend)

    def check_gradable(self) -> None:
        """Refuse rows for ranking, and a file whose scale is unknown."""
        if any(tasks.TASKS[task].ranked for task in self.tasks):
            raise InputError(
                "These rows are for ranking, and have no grades to fill in. "
                "Use `stsjax score` (`predict` in Python)."
            )
        if self.is_file and self.label_range is None:
            raise InputError(
                "The scale is unknown, and the highest grade so far need not be full marks. State it, as in "
                "--range 0 5, or give each question's maximum points in a column 'Max points' or a --key."
            )

    def misfit(self, label_range: LabelRange, mend: str) -> InputError:
        """Return the error for maximum points that are inconsistent with a label range."""
        key = self._layout.request.key if self._layout.maxima_origin == "the key" else None
        return InputError(
            f"The maximum points in {(key or self.first.table).source} do not fit the range "
            f"{label_range.low:g} to {label_range.high:g}. {mend}, or correct {self.maxima_origin}."
        )

    def write(self, tables: Table | Iterable[Table], path: str | Path, force: bool = False) -> None:
        """Write a table that was made from this one. It never replaces a file that was read for it."""
        write_table(tables, path, inputs=self.files, force=force)

    def __str__(self) -> str:
        summary = self.summary
        counts = [_counted(summary.rows, "row")]
        if self.first.wide:
            counts.append(_counted(summary.pairs, "answer"))
        returned = f" ({summary.returned:,} from --labels)" if self._has_label_files else ""
        counts += [f"{summary.labelled:,} labelled{returned}", _counted(summary.domains, "domain")]
        if questions := summary.questions().height:
            counts.append(_counted(questions, "question"))
        kind = f" as {self._layout.title}" if self._layout.title else ""
        return (
            f"Read {self.first.table.source}{kind}: {', '.join(counts)}; task {', '.join(self.tasks)}; "
            f"scale {self._describe_range(self.label_range)}; {self.first}."
        )

    def _describe_range(self, label_range: LabelRange | None) -> str:
        if self.tasks and all(tasks.TASKS[name].ranked for name in self.tasks):
            return "0 or 1"
        if label_range is None:
            return "not given"
        if not self.summary.maxima:
            return f"{label_range.low:g} to {label_range.high:g}"
        maxima = " or ".join(f"{most:g}" for most in sorted(self.summary.maxima))
        return f"{label_range.low:g} to {maxima}, by {self.maxima_origin}"

    def _settle_range(self, stated: LabelRange | None) -> LabelRange | None:
        maxima = self.summary.maxima
        if stated is None:
            return scale.range_of(maxima)
        if stated.low != 0 and maxima - {stated.high}:  # Points can be rescaled only from zero.
            raise self.misfit(stated, "Leave --range out (label_range in Python)")
        return stated

    def _chunk_of(self, table: Table) -> Chunk:
        chunk = with_carried(with_checks(self._layout.read(table)), self._layout.request.carried)
        return with_graders(chunk, self._graders) if self._graders else without_predictions(chunk)

    def _read(self) -> Iterator[Chunk]:
        return iter([self.first]) if isinstance(self._table, Table) else map(self._chunk_of, self._table())

    def _checked_chunks(self) -> Iterator[Chunk]:
        chunks = self._labels.merged(self._read()) if self._has_label_files else self._read()
        return map(self._in_working_form, chunks)

    def _in_working_form(self, chunk: Chunk) -> Chunk:
        pairs, request = chunk.pairs, self._layout.request
        absent = {"max_points": pl.Float64} | dict.fromkeys(self.levels, pl.String)
        pairs = pairs.with_columns(
            pl.Series(name, dtype=dtype).clear(pairs.height)
            for name, dtype in absent.items()
            if name not in pairs.columns
        )
        used = {"text_a", "text_b", "prompt", "references", "key_points", *chunk.roles, *self.levels}
        check_calculated(*(column for column in pairs if column.name in used))
        with chunk.locating_errors():
            pairs = as_pairs(pairs, task=self._layout.task, levels=self.levels, need_text=False)
            pairs = with_kept_results(with_unread(pairs), chunk.predicted)
            if request.need_texts:
                check_lengths(pairs)
        if self.is_file:
            # A group that defaults to `text_a` becomes a name too, so that these pairs read back the same.
            pairs = pairs.with_columns(as_name(pairs["group"]))
        if "grader" not in self._own:
            pairs = pairs.with_columns(grader=as_name(pairs["grader"]) if "grader" in pairs else pl.lit(""))
        if "question_id" not in self._own:
            column = "question" if self._layout.names_questions else "question_id"
            ids = question_ids(pairs[column]) if column in pairs.columns else pl.lit("")
            pairs = pairs.with_columns(question_id=ids)
        chunk = in_points(replace(chunk, pairs=pairs))
        return with_verdicts(chunk, self._verdicts) if self._reads_verdicts else chunk


def _counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
