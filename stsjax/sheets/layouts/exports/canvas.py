"""Canvas's Student Analysis report, of Classic Quizzes and of New Quizzes. Both repeat headers."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from stsjax.errors import InputError
from stsjax.flags import Flag
from stsjax.io.cells import is_blank, parse_number, tidy
from stsjax.io.table import Table
from stsjax.sheets.chunk import Request
from stsjax.sheets.columns import Chooser
from stsjax.sheets.layouts.exports.export import Export, written_header
from stsjax.sheets.layouts.exports.questions import Answer, Item
from stsjax.sheets.layouts.exports.reconcile import OwnTotals
from stsjax.sheets.names import slug
from stsjax.sheets.results import is_result

_QUESTION = re.compile(r"(?P<id>\d+): *(?P<text>.*)", re.DOTALL)
_NEW_ITEM = ("itemid", "itemtype", None, "earnedpoints", "status")  # None is the question's text
_BEFORE_TIME = 4  # the least number of columns before the time: the name, the id, the section and its id


class _Canvas(Export):
    """A Canvas report.

    In any language, the student's name and id come first, unless the quiz is anonymous.
    """

    def __init__(self, first: Table, request: Request) -> None:
        super().__init__(first, request)
        chooser, columns = Chooser(first, {}), first.cells.columns
        named = [*chooser.matching({"name"})[:1], *chooser.matching({"id"})[:1]]
        submitted = next((at for at, c in enumerate(columns) if re.search(r"\d:\d\d", first.texts(c)[0])), 0)
        self.people = named if len(named) == 2 else columns[:2] if submitted >= _BEFORE_TIME else []
        self.accounts, self.time_column = self.people[-1:], columns[submitted] if submitted else None

    def answers(self, table: Table, item: Item) -> list[Answer]:
        """Return an item's answers, except where answer and mark are both blank, which means not asked."""
        found = super().answers(table, item)
        return [each for each in found if each.mark is not None or each.result or not is_blank(each.text)]

    def gradebook_columns(self, students: Table, columns: Sequence[str]) -> Mapping[str, Sequence[str]]:
        if not self.people:
            return super().gradebook_columns(students, columns)
        chooser, empty = Chooser(students, {}), [""] * students.cells.height
        name, canvas_id = map(students.texts, self.people)
        sis_ids, sections = chooser.matching({"sisid"}), chooser.matching({"section", "sectionnames"})
        # The gradebook takes both of these columns or neither.
        sis = {"SIS User ID": students.texts(sis_ids[0]), "SIS Login ID": empty} if sis_ids else {}
        return {
            "Student": name,
            "ID": canvas_id,
            **sis,
            "Section": students.texts(sections[0]) if sections else empty,
        }


class ClassicQuiz(_Canvas):
    """A Classic Quizzes report. Answers are headed `1813892: the question`, and marks by their maximum."""

    title = "a Canvas export"
    shows_ungraded = False

    @classmethod
    def find_items(cls, table: Table) -> list[Item]:
        items: list[Item] = []
        for answer, mark in pairwise(table.cells.columns):
            if (most := parse_number(tidy(written_header(table, mark)))) is not None:
                header = table.header(answer).strip()
                text, known = (
                    asked.group("text", "id") if (asked := _QUESTION.fullmatch(header)) else (header, "")
                )
                items.append(Item(str(len(items) + 1), answer, mark, text, known, most))
        if not any(item.id for item in items):  # a person may have shortened the others' headers
            return []
        for column in table.cells.columns:
            is_question = _QUESTION.fullmatch(table.header(column).strip()) and not is_result(table, column)
            if is_question and all(item.answer != column for item in items):
                raise InputError(
                    f"{table.source}: the answers in {column!r} are not followed by their marks. Head that "
                    "column with the question's maximum points, as Canvas wrote it."
                )
        return items

    def own_totals(self, table: Table) -> OwnTotals | None:
        """Find the score, which in any language is the last of three numeric columns after the questions."""
        columns = table.cells.columns
        trailing = columns[columns.index(self.items[-1].mark or "") + 1 :][:3]
        is_whole = len(trailing) == 3 and all(
            not is_result(table, column) and parse_number(tidy(table.texts(column)[0])) is not None
            for column in trailing
        )
        found = Chooser(table, {}).matching({"score"}) or (trailing if is_whole else [])
        return OwnTotals(table, found[-1], has_fudge_points=True) if found else None


class NewQuiz(_Canvas):
    title = "a Canvas New Quizzes export"
    maxima_origin = "the key"

    @classmethod
    def fits(cls, first: Table, request: Request) -> bool:
        if cls.find_items(first):
            return True
        # In a translated report, four headers still repeat around each question's, and the first heads its
        # id.
        frames = Counter(
            tuple(map(first.header, (item_id, kind, mark, status)))
            for item_id, kind, _, mark, status in _windows(first)
            if re.fullmatch(r"\d{3,}", "".join(set(first.texts(item_id))))
        )
        if any(count > 1 and len(set(frame)) == len(frame) for frame, count in frames.items()):
            raise InputError(
                f"{first.source} looks like a translated report of Canvas New Quizzes, whose statuses cannot "
                "be read. Download it again with your account's language set to English."
            )
        return False

    @classmethod
    def find_items(cls, table: Table) -> list[Item]:
        items: list[Item] = []
        for own in _windows(table):
            if all(
                name in (None, slug(written_header(table, c))) for name, c in zip(_NEW_ITEM, own, strict=True)
            ):
                item_id, _, answer, mark, _ = own
                known = next(filter(None, table.texts(item_id)), "")
                items.append(Item(str(len(items) + 1), answer, mark, table.header(answer).strip(), known))
        return items

    def own_totals(self, table: Table) -> OwnTotals | None:
        scores, possible = (
            Chooser(table, {}).matching({name}) for name in ("overallscore", "pointspossible")
        )
        maxima = table.numbers(possible[0]).to_list() if possible else []
        return OwnTotals(table, scores[0], maxima) if scores else None

    def answers(self, table: Table, item: Item) -> list[Answer]:
        columns = table.cells.columns
        at = columns.index(item.answer)
        kinds, states = table.texts(columns[at - 1]), table.texts(columns[at + 2])
        # The quiz's maximum is also the question's if the quiz has only one question.
        possible = Chooser(table, {}).matching({"pointspossible"}) if len(self.items) == 1 else []
        maxima = table.numbers(possible[0]).to_list() if possible else [None] * table.cells.height
        found = super().answers(table, item)
        for answer in found:
            answer.is_essay = slug(kinds[answer.row]) in ("essay", "fileupload")
            if slug(kinds[answer.row]) == "fileupload":
                answer.unread = Flag.UPLOAD.value
            answer.max_points = answer.max_points or maxima[answer.row]
            if answer.mark == 0 and slug(states[answer.row]) not in ("graded", ""):
                answer.mark = None
        return found


def _windows(table: Table) -> Iterator[tuple[str, ...]]:
    """Yield every window of consecutive columns that is as wide as an item of New Quizzes."""
    columns = table.cells.columns
    return zip(*(columns[start:] for start in range(len(_NEW_ITEM))), strict=False)
