"""Moodle's two quiz reports: Responses is the file to grade, and Grades comes with it as a file of labels.

Both start with who the student is, then the attempt's state, start, finish and duration, then its total.
That order, and not the words, tells a translated report.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from stsjax.errors import InputError, notify
from stsjax.io.cells import is_blank, tidy
from stsjax.io.table import Table
from stsjax.sheets.layouts.exports.export import Export, account_among
from stsjax.sheets.layouts.exports.numbered import numbered_items
from stsjax.sheets.layouts.exports.questions import Item
from stsjax.sheets.names import slug
from stsjax.sheets.numbered_headers import NumberedHeader, numbered_headers, split_maximum
from stsjax.sheets.sheet import Request
from stsjax.sheets.typed_grades import Grades, is_plain, parse, read_grades

_ATTEMPT = ("state", "start", "finish", "duration")
_NONE = "-"


class Moodle(Export):
    title = "a Moodle export"
    blank = _NONE
    zeros_may_be_ungraded = False

    def __init__(self, first: Table, request: Request) -> None:
        super().__init__(first, request)
        if not self.items:
            raise InputError(
                f"{first.source} is Moodle's report of grades, which has no answers. Download the report "
                f"Responses too, give that as the file, and add --labels {first.source}."
            )
        self.people, self._attempt = _leading(first)
        self.account = account_among(first, self.people)
        reports = [file for file in request.labels if self.fits(file, request) and _mark_headers(file)]
        self.label_files = [file for file in request.labels if file not in reports[:1]]
        self._grades = next(iter(reports), None)
        if self._grades:
            self.items = _with_maxima(self.items, self._grades, first.source)
        elif not any(item.mark for item in self.items):
            notify(
                f"{first.source} has neither marks nor each question's maximum points. Moodle keeps them in "
                "the report Grades: download it, and add it with --labels."
            )

    @classmethod
    def fits(cls, first: Table, request: Request) -> bool:
        return bool(_leading(first)[0])

    @classmethod
    def find_items(cls, table: Table) -> list[Item]:
        headers = _question_headers(table)
        if any("response" in header.words for header in headers):
            return numbered_items(table)
        marks = _mark_headers(table)
        texts = defaultdict(list)
        for header in headers:
            if header not in marks.values():
                texts[header.number].append(header)
        order = _order(table, list(texts.values()))
        items = []
        for number, own in texts.items():
            columns, mark = dict(zip(order, (each.column for each in own), strict=True)), marks.get(number)
            items.append(
                Item(
                    number,
                    columns["response"],
                    mark and mark.column,
                    max_points=mark and mark.max_points,
                    text_column=columns.get("question"),
                    reference_column=columns.get("right"),
                )
            )
        return items

    def attempts(self, table: Table) -> list[int]:
        begun, finished = self._begun_and_finished(table)
        if unfinished := len(begun) - len(finished):
            notify(f"{table.source}: rows with no finished attempt are left out ({unfinished}).")
        return finished

    def marks(self, table: Table, item: Item) -> Grades:
        if not self._grades:
            return _read_marks(table, item.mark, self.missing)
        partners = self._grades.take(_partner_rows(table, self._begun_and_finished(table)[1], self._grades))
        return _read_marks(partners, _mark_headers(partners)[item.number].column, self.missing)

    def _begun_and_finished(self, table: Table) -> tuple[list[int], list[int]]:
        """Rows of averages have no state, and an attempt that was never submitted has no finish."""
        states = table.texts(self._attempt["state"])
        finishes = table.texts(self._attempt.get("finish", self._attempt["state"]))
        begun = [row for row, state in enumerate(states) if not is_blank(state)]
        return begun, [row for row in begun if finishes[row].strip() != _NONE]


def _leading(table: Table) -> tuple[list[str], dict[str, str]]:
    """The columns that name the student, and by role those about the attempt. Another table has neither."""
    columns, headers = table.cells.columns, _question_headers(table)
    if not headers:
        return [], {}
    leading = columns[: columns.index(headers[0].column)]
    total = next(
        (i for i, c in enumerate(leading) if split_maximum(table.header(c))[1] is not None), len(leading)
    )
    state = next((i for i, column in enumerate(leading) if slug(column) in ("state", "status")), None)
    is_english = any("response" in each.words or tidy(each.column).startswith("q. ") for each in headers)
    if is_english and state is not None:
        about = leading[state:total]
        return leading[:state], dict(
            zip(_ATTEMPT, about if len(about) >= len(_ATTEMPT) else about[:1], strict=False)
        )
    if total == len(leading) or total <= len(_ATTEMPT) or any(each.role == "answer" for each in headers):
        return [], {}
    attempt = dict(zip(_ATTEMPT, leading[total - len(_ATTEMPT) : total], strict=True))
    has_digits = [any(re.search(r"\d", text) for text in table.texts(column)) for column in attempt.values()]
    is_plain_sheet = any(
        each.role == "mark" and each.max_points is None and "grade" not in each.words for each in headers
    )
    if has_digits != [False, True, True, True] or is_plain_sheet:
        return [], {}
    return leading[: total - len(_ATTEMPT)], attempt


def _question_headers(table: Table) -> list[NumberedHeader]:
    """The numbered headers, but for one such as `Phone 1` in front of the total."""
    columns, headers = table.cells.columns, numbered_headers(table)
    numbered = {header.column for header in headers}
    totals = (
        i
        for i, c in enumerate(columns)
        if c not in numbered and split_maximum(table.header(c))[1] is not None
    )
    total = next(totals, 0)
    return [header for header in headers if columns.index(header.column) >= total]


def _mark_headers(table: Table) -> dict[str, NumberedHeader]:
    headers = _question_headers(table)
    return {each.number: each for each in headers if each.max_points is not None or each.role == "mark"}


def _order(table: Table, groups: Sequence[Sequence[NumberedHeader]]) -> Sequence[str]:
    """What each question's columns hold in a translated report. Only the response is always there."""
    sizes = {len(group) for group in groups}
    if sizes <= {1}:
        return ["response"]
    if sizes == {3}:
        return ["question", "response", "right"]
    if sizes == {2}:
        left, right = groups[0]
        # Students' responses vary more than the question or its right answer does.
        first, second = (
            sum(table.cells[group[side].column].n_unique() for group in groups) for side in (0, 1)
        )
        if "".join(left.words) in "".join(right.words) or first > second:
            return ["response", "right"]
        if first < second:
            return ["question", "response"]
    raise InputError(
        f"{table.source} looks like Moodle's report of responses, but it is open which columns hold them. "
        "Download it again, with the question text, the response and the right answer all ticked."
    )


def _read_marks(table: Table, column: str | None, missing: Sequence[str]) -> Grades:
    """In place of a mark stands a dash, or `Requires grading` in the report's language."""
    texts = table.texts(column) if column else []
    phrases = Counter(
        t for t in texts if len(t.strip()) > 2 and not re.search(r"\d", t) and not (parse(t) or is_plain(t))
    )
    return read_grades(table, column, [*missing, _NONE, *(text for text, _ in phrases.most_common(1))])


def _with_maxima(items: Sequence[Item], grades: Table, source: str) -> list[Item]:
    marks = _mark_headers(grades)
    if set(marks) != {item.number for item in items}:
        raise InputError(
            f"{grades.source} has marks for the questions {', '.join(marks)}, and {source} has responses to "
            f"{', '.join(item.number for item in items)}. Download both reports of one quiz."
        )
    if own := [item.mark for item in items if item.mark]:
        raise InputError(
            f"{source} has marks of its own, in {own[0]!r}. Delete them, or leave {grades.source} out."
        )
    return [replace(item, max_points=marks[item.number].max_points) for item in items]


def _partner_rows(responses: Table, finished: Sequence[int], grades: Table) -> list[int]:
    """By row of the responses, the row of the grades that has the same student and the same times.

    A spreadsheet may have respelled the dates of one file, so any one of the times is enough.
    """
    (our_people, our_times), (their_people, their_times) = _leading(responses), _leading(grades)
    people = [column for column in our_people if column in their_people]
    times = [role for role in _ATTEMPT[1:] if role in our_times and role in their_times]
    rows_of = defaultdict(list)
    for row, person in enumerate(_cells(grades, people)):
        rows_of[person].append(row)
    ours, theirs = (
        _cells(responses, [our_times[t] for t in times]),
        _cells(grades, [their_times[t] for t in times]),
    )
    persons, partners = _cells(responses, people), {}
    for row in finished:
        agreement = {
            other: sum(a == b for a, b in zip(ours[row], theirs[other], strict=True))
            for other in rows_of[persons[row]]
        }
        best = [
            other
            for other, same in agreement.items()
            if same == max(agreement.values()) and (same or not times)
        ]
        if len(best) != 1:
            raise InputError(
                f"{responses.where(row, our_people[0])}: {grades.source} has "
                f"{'several rows' if best else 'no row'} for this student and start time. "
                "Download both reports of one quiz, for the same attempts."
            )
        partners[row] = best[0]
    unused = next(iter(partners.values()), 0)
    return [partners.get(row, unused) for row in range(responses.cells.height)]


def _cells(table: Table, columns: Sequence[str]) -> list[tuple[str, ...]]:
    """By row, these columns' cells as a spreadsheet leaves them, which may have dropped an id's zeros."""
    texts = [[tidy(text).lstrip("0") for text in table.texts(column)] for column in columns]
    return [tuple(column[row] for column in texts) for row in range(table.cells.height)]
