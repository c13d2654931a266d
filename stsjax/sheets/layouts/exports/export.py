"""What all exports share: a row for each attempt, and columns for each place in the quiz."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from textwrap import shorten

import numpy as np
import polars as pl

from stsjax.errors import InputError, check_choice, notify
from stsjax.io.cells import is_blank, parse_number, tidy
from stsjax.io.table import Dialect, Table
from stsjax.sheets import keys
from stsjax.sheets.columns import Chooser, choose_levels
from stsjax.sheets.layouts.exports.questions import Answer, Asked, Item, add_key, gather
from stsjax.sheets.layouts.wide import refuse_totals
from stsjax.sheets.sheet import Request, Sheet, SheetLayout, Slot
from stsjax.sheets.typed_grades import Grades, read_grades
from stsjax.tasks import SAS

_SHOWN = 45  # characters of a header, in the line that says what was read


class Export(SheetLayout):
    """A tool's module says where its items are, and how it shows a blank answer and a missing mark.

    A question whose answers all have marks is in no pair: its points count only in the totals.
    """

    task = SAS.name
    names_questions = True
    needs_whole = True
    maxima_origin = "the export"
    blank = ""  # what the tool writes for no answer, or for no reference
    sets_marked_aside = True
    zeros_may_be_ungraded = True  # where a question has no other mark
    shows_ungraded = True  # whether, among other marks, an ungraded answer differs from a zero

    def __init__(self, first: Table, request: Request) -> None:
        super().__init__(first, request)
        for role in request.columns:
            check_choice("role in --column:", role, ["label", "grader", *keys.ROLES, *request.levels])
        if request.columns.get("label") or request.columns.get("grader"):
            raise InputError(
                f"{first.source} is {self.title}, in which each question has its own column of grades. "
                "Leave out --column label and --column grader."
            )
        self.items = self.find_items(first)
        levels = [level for level in request.levels if level != "question"]
        self._levels = choose_levels(Chooser(first, request.columns), levels)
        self._key = request.key and keys.read_key(request.key, first, request.columns, [])

    @classmethod
    def recognises(cls, first: Table, request: Request) -> bool:
        """Whoever names a task, a feature or a column of texts has said that the table is something else."""
        own = {"text_b", "question"} | (set() if request.key else {"text_a"})
        is_other = request.task not in (None, cls.task) or request.numeric or own & set(request.columns)
        return not is_other and cls.fits(first, request)

    @classmethod
    def fits(cls, first: Table, request: Request) -> bool:
        return bool(cls.find_items(first))

    @classmethod
    @abstractmethod
    def find_items(cls, table: Table) -> list[Item]:
        """The quiz's places from left to right, or none if this tool did not write the table."""

    def attempts(self, table: Table) -> list[int]:
        """The rows that hold a student's work."""
        refuse_totals(table)
        return list(range(table.cells.height))

    def marks(self, table: Table, item: Item) -> Grades:
        return read_grades(table, item.mark, self.missing)

    def answers(self, table: Table, item: Item) -> list[Answer]:
        """An item's answers, one for each row whose student was asked it."""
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
        for answer in found:
            known = (answer.max_points, item.max_points, typed_maximum)
            answer.max_points = next((most for most in known if most is not None), None)
        # Where the rows tell the question, one that has neither a question nor an answer was not asked.
        is_told = item.text_column and any(answer.prompt for answer in found)
        return [each for each in found if not is_told or each.prompt or each.text or each.mark]

    @property
    def missing(self) -> list[str]:
        """What the user said means ungraded. A zero is left to `_doubt_zeros`, since a tool's own is real."""
        return [
            text
            for text in self.request.missing
            if not self.sets_marked_aside or parse_number(tidy(text)) != 0
        ]

    def read(self, table: Table) -> Sheet:
        rows = set(self.attempts(table))
        answers = [each for item in self.items for each in self.answers(table, item) if each.row in rows]
        questions = gather(
            sorted((each for each in answers if each.max_points != 0), key=lambda each: each.row)
        )
        if self._key:
            add_key(questions, self._key, table.source)
        if self.sets_marked_aside:
            # In an earlier output, every zero is a grade.
            fresh = [
                each for each in questions if f"{each.answers[0].item.answer} prediction" not in table.cells
            ]
            self._doubt_zeros(fresh, table.source)
            if empty := [str(each) for each in questions if not (each.attempted or each.is_marked)]:
                notify(
                    f"{table.source} has neither answers nor marks for {', '.join(empty)}, as where students "
                    "upload a file. The totals count no points for it."
                )
        if not (graded := self._to_grade(questions, table.source)):
            raise InputError(f"{table.source} has no answers to a question that is worth points.")
        in_pairs = {id(answer) for asked in graded for answer in asked.answers}
        marked = np.zeros(table.cells.height)
        for answer in answers:
            if id(answer) not in in_pairs:
                marked[answer.row] += _in_points(answer, table)
        sheet = self._sheet(table, graded)
        if aside := len({answer.item for answer in answers if id(answer) not in in_pairs and answer.points}):
            told = f"; the marks of {aside} more question{'' if aside == 1 else 's'} count only in the totals"
            sheet = replace(sheet, description=sheet.description + told)
        return replace(sheet, marked=dict(enumerate(marked)), skipped=frozenset(range(len(marked))) - rows)

    def gradebook(self, students: Table, columns: Sequence[str]) -> Table:
        """A gradebook takes plain UTF-8, however the export was saved."""
        cells = pl.DataFrame(self.gradebook_columns(students, columns))
        return Table(cells, students.lines, students.source, Dialect(types="by cell"))

    def gradebook_columns(self, students: Table, columns: Sequence[str]) -> Mapping[str, Sequence[str]]:
        return {column: students.texts(column) for column in columns}

    def _texts(self, table: Table, column: str | None) -> list[str]:
        texts = table.texts(column) if column else [""] * table.cells.height
        return ["" if text.strip() == self.blank else text for text in texts]

    def _doubt_zeros(self, questions: Sequence[Asked], source: str) -> None:
        """Take away the zeros that stand for no mark, and point out those that may."""
        zero_is_missing, emptied, kept = len(self.missing) < len(self.request.missing), [], []
        for asked in questions:
            attempted = asked.attempted
            zeros = [answer for answer in attempted if answer.mark == 0]
            only_zeros = self.zeros_may_be_ungraded and not any(answer.mark for answer in attempted)
            is_for_a_person = asked.is_written or (asked.in_key and not asked.has_one_right)
            if not zeros:
                continue
            if only_zeros and any(answer.override is not None for answer in attempted):
                _unmark(asked.answers)
            elif only_zeros and (is_for_a_person or not self._key):
                _unmark(asked.answers)
                emptied.append(str(asked))
            elif zero_is_missing and is_for_a_person:
                _unmark(zeros)
            elif only_zeros or (is_for_a_person and asked.is_complete and not self.shows_ungraded):
                kept.append(f"{len(zeros)} in {asked}")
        if emptied:
            notify(
                f"In {source}, every mark of {', '.join(emptied)} is 0, which is how ungraded answers show. "
                "They count as ungraded."
            )
        if kept:
            mend = "add --missing 0" + (", and see that the key has the question" if self._key else "")
            notify(
                f"In {source}, an answer that nobody has graded shows 0. These zeros are kept as real: "
                f"{'; '.join(kept)}. If they are not, {mend}."
            )

    def _to_grade(self, questions: Sequence[Asked], source: str) -> list[Asked]:
        """The questions whose answers become pairs. If all are marked, there is still something to learn."""
        chosen = list(questions)
        if self.sets_marked_aside:
            chosen = [asked for asked in questions if not asked.is_complete or asked.is_graded_by_hand]
            chosen = (
                chosen or [each for each in questions if each.in_key or each.is_written] or list(questions)
            )
        unscaled = [asked for asked in chosen if not asked.question.max_points]
        # With no points and no place in the key, it may be no question at all, as "Your tutor" is not.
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

    def _sheet(self, table: Table, questions: Sequence[Asked]) -> Sheet:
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
            *(pl.Series(level, table.texts(column))[rows] for level, column in self._levels.items()),
        )
        listed = ", ".join(repr(shorten(slot.answer, _SHOWN, placeholder="...")) for slot in slots)
        first_item = min(
            table.cells.columns.index(c) for c in (self.items[0].answer, self.items[0].text_column) if c
        )
        return Sheet(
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
            vacant=frozenset(pair for pair, answer in enumerate(answers) if answer.points is None),
        )


def account_among(table: Table, columns: Sequence[str]) -> str | None:
    """The column of email addresses, if every student has one. An anonymous form has none."""
    filled = {column: [text for text in table.texts(column) if not is_blank(text)] for column in columns}
    return next((column for column, texts in filled.items() if texts and all("@" in t for t in texts)), None)


def _unmark(answers: Sequence[Answer]) -> None:
    for answer in answers:
        answer.mark = None
        if answer.typed and answer.override is None:
            answer.typed = answer.typed._replace(value=None)


def _in_points(answer: Answer, table: Table) -> float:
    """The points of an answer that is in no pair."""
    if not (answer.points and answer.typed and answer.typed.is_share):
        return answer.points or 0.0
    if answer.max_points is None:
        where = table.where(answer.row, answer.item.mark or answer.item.answer)
        raise InputError(
            f"{where}: {answer.typed.text!r} is a share of an unknown maximum. Write its points."
        )
    return answer.points * answer.max_points
