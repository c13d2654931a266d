"""The columns of Moodle's quiz reports, in any language.

Both reports start with who the student is, then the attempt's state, start, finish and duration, then its
total, as `Grade/10.00`. That order, and not the words, tells a translated report.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from stsjax.errors import InputError
from stsjax.io.cells import tidy
from stsjax.io.table import Table
from stsjax.sheets.layouts.exports.numbered import numbered_items
from stsjax.sheets.layouts.exports.questions import Item
from stsjax.sheets.names import slug
from stsjax.sheets.numbered_headers import NumberedHeader, numbered_headers, split_maximum
from stsjax.sheets.results import is_result

TIMES = ("start", "finish", "duration")
_ATTEMPT = ("state", *TIMES)
_ENGLISH = [("question ", ""), ("response ", ""), ("right answer ", ""), ("q. ", "")]
_OUT_OF = re.compile(r" */ *\d[\d.,]*$")


class Leading(NamedTuple):
    """The columns that come before those of the questions."""

    people: list[str]
    attempt: dict[str, str]  # by role: the columns of the attempt's state and times that are present
    total: str | None


def find_leading(table: Table) -> Leading | None:
    """Find the columns before the questions, or return None if the table is not a Moodle report."""
    if not (headers := _question_headers(table)):
        return None
    columns, total = table.cells.columns, _total(table)
    before = columns[: columns.index(total or headers[0].column)]
    if any("response" in each.words or tidy(each.column).startswith("q. ") for each in headers):
        state = next(
            (at for at, column in enumerate(before) if slug(column) in ("state", "status")), len(before)
        )
        is_whole = len(before) - state >= len(_ATTEMPT)
        if state and (is_whole or (total and slug(total).startswith("grade"))):
            return Leading(
                before[:state], dict(zip(_ATTEMPT, before[state:] if is_whole else (), strict=False)), total
            )
    people, attempt = before[: -len(_ATTEMPT)], before[-len(_ATTEMPT) :]
    has_digits = [any(re.search(r"\d", text) for text in table.texts(column)) for column in attempt]
    is_translated = not any(each.role == "answer" for each in headers) and any(
        not each.role or each.is_out_of for each in headers
    )
    if total and people and is_translated and has_digits == [role in TIMES for role in _ATTEMPT]:
        return Leading(people, dict(zip(_ATTEMPT, attempt, strict=True)), total)
    return None


def mark_headers(table: Table) -> dict[str, NumberedHeader]:
    """Map each question's number to the header of its marks."""
    headers = _question_headers(table)
    return {each.number: each for each in headers if each.max_points is not None or each.role == "mark"}


def response_items(table: Table) -> list[Item]:
    """Return the items of a Responses report. A Grades report has none."""
    headers = _question_headers(table)
    if any("response" in header.words for header in headers):
        return numbered_items(table, headers)
    marks, groups = mark_headers(table), defaultdict(list)
    for header in headers:
        if header not in marks.values():
            groups[header.number].append(header)
    order, items = _order(table, list(groups.values())), []
    for number, group in groups.items():
        columns, mark = dict(zip(order, (each.column for each in group), strict=True)), marks.get(number)
        items.append(
            Item(
                number,
                columns["response"],
                mark.column if mark else None,
                max_points=mark.max_points if mark else None,
                text_column=columns.get("question"),
                reference_column=columns.get("right"),
            )
        )
    return items


def _total(table: Table) -> str | None:
    """Find the column of totals: the first with a maximum and no question number, unless it is the last."""
    for column in table.cells.columns[:-1]:
        name, most = split_maximum(table.header(column))
        if most and _OUT_OF.search(tidy(table.header(column))) and not re.search(r"\d|^q\. ", name):
            return column
    return None


def _question_headers(table: Table) -> list[NumberedHeader]:
    """Return the headers of the questions' columns, which follow the total.

    A question's number is free text, such as `2(a)` or `Bonus`. It is whatever stands between the words that
    Moodle puts around every number.
    """
    columns, total = table.cells.columns, _total(table)
    ours = {f"{column} grade" for column in columns if f"{column} prediction" in columns}
    after = columns[columns.index(total) + 1 :] if total else columns
    texts = {
        c: _OUT_OF.sub("", tidy(table.header(c))) for c in after if c not in ours and not is_result(table, c)
    }
    plain = {header.column: header for header in numbered_headers(table) if header.column in texts}
    frames = sorted(_affixes(texts, list(plain.values())), key=lambda frame: -len("".join(frame)))
    found = {}
    for column, text in texts.items():
        for before, behind in frames:
            if number := re.fullmatch(f"{re.escape(before)}(.+){re.escape(behind)}", text):
                is_mark = text != tidy(table.header(column))
                words = re.findall(r"[^\W_]+", f"{before} {behind}")
                most = split_maximum(table.header(column))[1] if is_mark else None
                found[column] = NumberedHeader(column, number[1], tuple(words), most, is_mark)
                break
    # A column such as `Response 1 points` was added by the user, so its question number is 1 and not `1
    # points`.
    for column, header in list(found.items()):
        if column in plain and plain[column].role in ("mark", "maximum", None) and not header.is_out_of:
            stem = texts[column].rpartition(" ")[0]
            if stem in texts.values():
                del found[column]
    return [found.get(column) or plain[column] for column in texts if column in found or column in plain]


def _affixes(texts: Mapping[str, str], numbered: Sequence[NumberedHeader]) -> Collection[tuple[str, str]]:
    """Return the prefixes and suffixes around question numbers, taken from the most plainly numbered one."""
    if any(text.startswith(("response ", "q. ")) for text in texts.values()):
        return _ENGLISH
    if not numbered:
        return []
    plainest = min(numbered, key=lambda header: len(header.words)).number
    parts = (texts[header.column].partition(plainest) for header in numbered if header.number == plainest)
    return {(before, behind) for before, _, behind in parts if before or behind}


def _order(table: Table, groups: Sequence[Sequence[NumberedHeader]]) -> Sequence[str]:
    """Infer the roles of each question's columns in a translated report.

    Only the response is always there.
    """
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
