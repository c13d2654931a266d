"""The base class of quiz tools' exports, which have a row for each attempt and columns for each item."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from textwrap import shorten

import numpy as np
import polars as pl

from stsjax.errors import InputError, check_choice, notify
from stsjax.flags import Flag
from stsjax.io.cells import is_blank, parse_number, tidy
from stsjax.io.table import Dialect, Table
from stsjax.sheets import keys, uploads
from stsjax.sheets.chunk import Chunk, Request, SheetLayout, Slot, Tally
from stsjax.sheets.columns import Chooser, choose_levels
from stsjax.sheets.layouts.exports import reconcile
from stsjax.sheets.layouts.exports.questions import Answer, Asked, Item, add_key, gather
from stsjax.sheets.layouts.wide import refuse_totals
from stsjax.sheets.results import MODEL, read_results
from stsjax.sheets.typed_grades import Grades, read_grades
from stsjax.tasks import SAS

_SHOWN = 45  # the number of a header's characters that the summary shows
_ADJUSTMENT = "adjustment"  # the output's column for points that belong to no question
# This matches the suffixes that pandas, Polars and stsjax's Parquet and JSON files add to a repeated header.
_RENAMED = re.compile(r"(?P<header>.+?)(?:\.(?P<count>[1-9]\d*)|_duplicated_\d+| \(\d+\))", re.DOTALL)


class Export(SheetLayout):
    """A quiz tool's export. A subclass finds the items, and says how blank answers and missing marks look.

    A question whose answers all have marks is in no pair: its points count only in the totals.
    """

    task = SAS.name
    names_questions = True
    needs_whole = True
    maxima_origin = "the export"
    blank = ""  # what the tool writes for no answer, or for no reference
    unmarked: Sequence[str] = ()  # what it writes in place of a mark that is still to be given
    sets_marked_aside = True
    zeros_may_be_ungraded = True  # whether a question whose marks are all 0 may be ungraded
    shows_ungraded = True  # whether an ungraded answer looks different from a 0 in a partly marked question

    def __init__(self, first: Table, request: Request) -> None:
        super().__init__(first, request)
        for role in request.columns:
            check_choice(
                "role in --column:", role, ["label", "grader", reconcile.ROLE, *keys.ROLES, *request.levels]
            )
        if request.columns.get("label") or request.columns.get("grader"):
            raise InputError(
                f"{first.source} is {self.title}, in which each question has its own column of grades. "
                "Leave out --column label and --column grader."
            )
        if request.zeros_are_grades and 0 in map(parse_number, map(tidy, request.missing)):
            raise InputError("--missing 0 and --zeros-are-grades say the opposite. Leave one out.")
        self.items = self.find_items(first)
        levels = [level for level in request.levels if level != "question"]
        self._levels = choose_levels(Chooser(first, request.columns), levels)
        self._key = request.key and keys.read_key(request.key, first, request.columns, [])

    @classmethod
    def recognises(cls, first: Table, request: Request) -> bool:
        """Say whether the table is this export.

        It is not if the user named another task, a feature or a text.
        """
        own = {"text_b", "question"} | (set() if request.key else {"text_a"})
        is_other = request.task not in (None, cls.task) or request.numeric or own & set(request.columns)
        return not is_other and cls.fits(first, request)

    @classmethod
    def fits(cls, first: Table, request: Request) -> bool:
        return bool(cls.find_items(first))

    @classmethod
    @abstractmethod
    def find_items(cls, table: Table) -> list[Item]:
        """Return the quiz's items from left to right, or none if this tool did not write the table."""

    def attempts(self, table: Table) -> list[int]:
        """Return the rows that hold a student's work."""
        refuse_totals(table)
        return list(range(table.cells.height))

    def marks(self, table: Table, item: Item) -> Grades:
        return read_grades(table, item.mark, [*self.missing, *self.unmarked])

    def own_totals(self, table: Table) -> reconcile.OwnTotals | None:
        """Return the export's own total for each row, or None if it has no totals."""
        return None

    def worth(self, item: Item) -> float:
        """Return the weight of an item's points, as the export shows them, in the total."""
        return 1.0

    def answers(self, table: Table, item: Item) -> list[Answer]:
        """Return an item's answers, one for each row whose student was asked it."""
        marks, typed = self.marks(table, item)
        stated = table.numbers(item.max_column).to_list() if item.max_column else [None] * len(marks)
        columns = (item.answer, item.text_column, item.reference_column)
        found = [
            Answer(
                row, item, text, prompt.strip() or item.text, reference.strip(), most, mark, typed.get(row)
            )
            for row, (text, prompt, reference, most, mark) in enumerate(
                zip(*(self._texts(table, column) for column in columns), stated, marks, strict=True)
            )
        ]
        typed_maximum = next((grade.out_of for grade in typed.values() if grade.out_of is not None), None)
        results = read_results(table, f"{item.answer} ", item.grade or item.mark)
        missing = self.missing if results else self.request.missing
        grades, typed_grades = read_grades(table, item.grade, [*missing, *self.unmarked])
        for answer in found:
            answer.result, answer.is_empty = results.get(answer.row), answer.mark is None
            if (points := grades[answer.row]) is not None:
                answer.override, answer.typed = points, typed_grades.get(answer.row)
            known = (answer.max_points, item.max_points, typed_maximum)
            answer.max_points = next((most for most in known if most is not None), None)
        # If a column gives each row's question, a row with no question and no answer was not asked this item.
        is_told = item.text_column and any(answer.prompt for answer in found)
        return [each for each in found if not is_told or each.prompt or each.text or each.mark]

    @property
    def missing(self) -> list[str]:
        """The user's values for "ungraded", except 0, which may be a grade and is left to `_settle_zeros`."""
        return [
            text
            for text in self.request.missing
            if not self.sets_marked_aside or parse_number(tidy(text)) != 0
        ]

    def read(self, table: Table) -> Chunk:
        rows = set(self.attempts(table))
        answers = [each for item in self.items for each in self.answers(table, item) if each.row in rows]
        questions = gather(
            sorted((each for each in answers if each.max_points != 0), key=lambda each: each.row)
        )
        if self._key:
            add_key(questions, self._key, table.source)
        for answer in (each for asked in questions for each in asked.uploads):
            answer.unread = Flag.UPLOAD.value
        if self.sets_marked_aside:
            self._settle_zeros(questions, table)
        if not (graded := self._to_grade(questions, table.source)):
            raise InputError(f"{table.source} has no answers to a question that is worth points.")
        in_pairs = {id(answer) for asked in graded for answer in asked.answers}
        aside = [answer for answer in answers if id(answer) not in in_pairs]
        chunk = self._chunk(table, graded, self._tally(table, questions, answers, aside))
        if count := len({answer.item for answer in aside if answer.points}):
            told = f"; the marks of {count} more question{'' if count == 1 else 's'} count only in the totals"
            chunk = replace(chunk, description=chunk.description + told)
        return replace(chunk, skipped=frozenset(range(table.cells.height)) - rows)

    def gradebook(self, students: Table, columns: Sequence[str]) -> Table:
        """Return the gradebook's identifying columns in plain UTF-8, however the export was saved."""
        cells = pl.DataFrame(self.gradebook_columns(students, columns))
        return Table(cells, students.lines, students.source, Dialect(types="by cell"))

    def gradebook_columns(self, students: Table, columns: Sequence[str]) -> Mapping[str, Sequence[str]]:
        return {column: students.texts(column) for column in columns}

    def _texts(self, table: Table, column: str | None) -> list[str]:
        texts = table.texts(column) if column else [""] * table.cells.height
        return ["" if text.strip() == self.blank else text for text in texts]

    def _tally(
        self, table: Table, questions: Sequence[Asked], answers: Sequence[Answer], aside: Sequence[Answer]
    ) -> Tally:
        """Add up the points that are in no pair, and check all the marks against the export's own totals."""
        marked, marks = np.zeros(table.cells.height), defaultdict(list)
        for answer in aside:
            is_open = answer.points is None and (answer.unread or answer.is_essay) and answer.max_points != 0
            marked[answer.row] += np.nan if is_open else _in_points(answer, table) * self.worth(answer.item)
        # An earlier output's own totals are out of date.
        is_output = any(answer.result for answer in answers)
        extra = np.zeros(table.cells.height)
        if is_output and _ADJUSTMENT in table.cells.columns:
            extra += table.numbers(_ADJUSTMENT).fill_null(0).to_numpy()
        own, fault, named = self.own_totals(table), None, self.request.columns.get(reconcile.ROLE)
        if named:
            column = Chooser(table, {}).find(named)
            own = own if own and own.column == column else reconcile.OwnTotals(table, column)
        if own and named != "" and self.request.read_labels:
            stated, by_hand = self.request.label_range, {asked: asked.is_for_a_person for asked in questions}
            for asked in questions:
                most = asked.question.max_points or (stated.high if stated and by_hand[asked] else None)
                for answer in asked.answers:
                    worth = self.worth(answer.item)
                    points = _in_points(replace(answer, max_points=most), table) * worth
                    is_typed = by_hand[asked] or asked.in_key or answer.is_essay
                    marks[answer.row].append(
                        reconcile.Mark(answer.item, points, most and most * worth, is_typed, answer.is_empty)
                    )
            fault = reconcile.wrong_maximum(own, marks)
            for row, gap in ({} if is_output else reconcile.adjustments(own, marks, bool(named))).items():
                extra[row] = gap
        columns = [pl.Series(_ADJUSTMENT, extra).replace(0, None)] if extra.any() and not is_output else []
        return Tally(dict(enumerate(marked + extra)), fault=fault, columns=columns)

    def _settle_zeros(self, questions: Sequence[Asked], table: Table) -> None:
        """Remove the zeros that mean "ungraded", and refuse ambiguous ones that the user has not settled."""
        are_missing, are_grades = len(self.missing) < len(self.request.missing), self.request.zeros_are_grades
        emptied, doubtful = [], {}
        for asked in questions:
            attempted = asked.attempted
            zeros = [answer for answer in attempted if answer.mark == 0 and answer.override is None]
            only_zeros = self.zeros_may_be_ungraded and not any(answer.mark for answer in attempted)
            is_for_a_person = asked.is_for_a_person
            # In an earlier output, a question that was left out has no answers and no predictions.
            was_left = not attempted and any(
                each.result and each.result.prediction is None for each in asked.answers
            )
            is_empty = not (attempted or asked.is_marked or asked.was_graded or are_grades)
            if was_left or (is_empty and self.zeros_may_be_ungraded):
                for answer in asked.answers:  # Students may have uploaded files, which the export omits.
                    answer.unread = Flag.NOT_EXPORTED.value
                _unmark([] if asked.was_graded else asked.answers)
            elif asked.was_graded or not zeros:  # in an earlier output, every zero is a grade
                continue
            elif only_zeros and any(answer.override is not None for answer in attempted):
                _unmark(asked.answers)
            elif only_zeros and (is_for_a_person or are_missing or not (self._key or are_grades)):
                _unmark(asked.answers)
                emptied.append(str(asked))
            elif are_missing and is_for_a_person:
                _unmark(zeros)
            elif only_zeros or (is_for_a_person and asked.is_complete and not self.shows_ungraded):
                doubtful[asked] = zeros
        if doubtful and not are_grades and self.request.read_labels:
            first = next(iter(doubtful.values()))[0]
            counts = "; ".join(f"{len(zeros)} in {asked}" for asked, zeros in doubtful.items())
            raise InputError(
                f"{table.where(first.row, first.item.mark or first.item.answer)}: this 0 may be a grade, or "
                f"an answer that nobody has graded, since {self.title} can show both alike ({counts}). "
                "Add --missing 0 if these zeros are ungraded, or --zeros-are-grades if they are grades "
                "(missing and zeros_are_grades in Python)."
            )
        if emptied:
            notify(
                f"In {table.source}, every mark of {', '.join(emptied)} is 0, which is how ungraded answers "
                "show. They count as ungraded."
            )

    def _to_grade(self, questions: Sequence[Asked], source: str) -> list[Asked]:
        """Choose the questions whose answers become pairs.

        If all are fully marked, some are kept to fit on.
        """
        chosen = list(questions)
        if self.sets_marked_aside:
            chosen = [
                asked
                for asked in questions
                if asked.was_graded or not asked.is_complete or asked.is_graded_by_hand
            ]
            chosen = (
                chosen
                or [each for each in questions if each.in_key or each.is_for_a_person]
                or list(questions)
            )
        unscaled = [asked for asked in chosen if not asked.question.max_points]
        # A column with no points and no entry in the key may not be a question at all, such as "Your tutor".
        unknown = [asked for asked in unscaled if self._key and not (asked.in_key or asked.is_begun)]
        if unknown and len(unknown) < len(chosen):
            notify(
                f"These questions are not graded, since the key lacks them: {', '.join(map(str, unknown))}."
            )
            chosen, unscaled = (
                [asked for asked in each if asked not in unknown] for each in (chosen, unscaled)
            )
        if 0 < len(unscaled) < len(chosen):
            raise InputError(
                f"{source}: the question {unscaled[0]} has no maximum points, though others have. "
                "Give them in a --key."
            )
        return chosen

    def _chunk(self, table: Table, questions: Sequence[Asked], tally: Tally) -> Chunk:
        used = {answer.item for asked in questions for answer in asked.answers}
        items = [item for item in self.items if item in used]
        placed = {
            answer.row * len(items) + items.index(answer.item): (answer, asked.question)
            for asked in questions
            for answer in asked.answers
        }
        positions = sorted(placed)
        answers, asked = zip(*map(placed.__getitem__, positions), strict=True)
        names = [placed[at][1].name if at in placed else "" for at in range(table.cells.height * len(items))]
        slots = [
            Slot(item.answer, item.grade or item.mark, names[index :: len(items)])
            for index, item in enumerate(items)
        ]
        rows = [answer.row for answer in answers]
        has_labels = self.request.read_labels and self.request.columns.get("label") != ""
        pairs = keys.question_columns(asked).with_columns(
            pl.Series("row", rows),
            pl.Series("text_b", [answer.text for answer in answers], pl.String),
            pl.Series("label", [answer.points if has_labels else None for answer in answers], pl.Float64),
            pl.Series(uploads.UNREAD, [answer.unread for answer in answers], pl.String),
            *(pl.Series(level, table.texts(column))[rows] for level, column in self._levels.items()),
        )
        listed = ", ".join(repr(shorten(slot.answer, _SHOWN, placeholder="...")) for slot in slots)
        first_item = min(
            table.cells.columns.index(c) for c in (self.items[0].answer, self.items[0].text_column) if c
        )
        return Chunk(
            self,
            table,
            pairs,
            slots,
            self._levels,
            f"answers in {listed}",
            wide=True,
            typed={pair: each.typed for pair, each in enumerate(answers) if each.typed and has_labels},
            positions=np.array(positions),
            about_row=[
                *dict.fromkeys([*(self.people or table.cells.columns[:first_item]), *self._levels.values()])
            ],
            vacant=frozenset(
                pair
                for pair, answer in enumerate(answers)
                if answer.points is None
                or (answer.result and answer.result.source == MODEL and answer.override is None)
            ),
            tally=tally._replace(worth=np.array([self.worth(answer.item) for answer in answers])),
        )


def written_header(table: Table, column: str) -> str:
    """Return a header as the quiz tool wrote it, without a suffix that was added to make it unique."""
    header = table.header(column)
    if not (renamed := _RENAMED.fullmatch(header)):
        return header
    columns, count = table.cells.columns, int(renamed["count"] or 1)
    earlier = set(map(table.header, columns[: columns.index(column)]))
    original = renamed["header"]
    return (
        original if original in earlier and (count == 1 or f"{original}.{count - 1}" in earlier) else header
    )


def accounts_among(table: Table, columns: Sequence[str]) -> list[str]:
    """Return the first of these columns that holds only email addresses, as a list that may be empty."""
    filled = {column: [text for text in table.texts(column) if not is_blank(text)] for column in columns}
    return [column for column, texts in filled.items() if texts and all("@" in text for text in texts)][:1]


def _unmark(answers: Sequence[Answer]) -> None:
    for answer in answers:
        answer.mark = None
        if answer.typed and answer.override is None:
            answer.typed = answer.typed._replace(value=None)


def _in_points(answer: Answer, table: Table) -> float:
    """Return the points of an answer, converting a percentage or a word by its question's maximum."""
    if not (answer.points and answer.typed and answer.typed.is_share):
        return answer.points or 0.0
    if answer.max_points is None:
        where = table.where(answer.row, answer.item.mark or answer.item.answer)
        raise InputError(
            f"{where}: {answer.typed.text!r} is a share of an unknown maximum. Write its points."
        )
    return answer.points * answer.max_points
