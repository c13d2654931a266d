"""Blackboard's downloaded results, by user (`Answer 1`, `Answer 2`) or by question and user (`Answer`)."""

import re
from collections import defaultdict

from stsjax.errors import InputError
from stsjax.io.cells import tidy
from stsjax.io.table import Table
from stsjax.sheets.chunk import Request
from stsjax.sheets.layouts.exports.export import Export
from stsjax.sheets.layouts.exports.questions import Answer, Item
from stsjax.sheets.names import slug
from stsjax.sheets.numbered_headers import numbered_headers
from stsjax.sheets.students import names_student
from stsjax.sheets.typed_grades import is_plain

_COLUMNS = ("questionid", "question", "answer", "possiblepoints", "autoscore", "manualscore")
_PEOPLE = 3  # columns at the start: the username, the last name and the first name


class Blackboard(Export):
    title = "a Blackboard export"
    blank = "<Unanswered>"
    unmarked = ("needs grading", "in progress")

    def __init__(self, first: Table, request: Request) -> None:
        super().__init__(first, request)
        columns = first.cells.columns
        leading = columns[: columns.index(self.items[0].answer)]
        account, *names = [column for column in leading if names_student(column)] or columns[:_PEOPLE]
        if account != columns[0]:  # only some of the headers are in English
            account, *names = columns[:_PEOPLE]
        self.accounts, self.people = [account], [*names, account]  # This is the gradebook's order.
        self.row_is_attempt = bool(self.items[0].number)

    @classmethod
    def find_items(cls, table: Table) -> list[Item]:
        """Find the items.

        In a translated export, each is six columns of one number, with points in the fourth.
        """
        groups = defaultdict(list)
        for header in numbered_headers(table):
            groups[header.number].append(header.column)
        named = {slug(table.header(column)): column for column in table.cells.columns}
        items = []
        for number, group in [*groups.items(), ("", [])]:
            own = [named.get(name + number, "") for name in _COLUMNS[1:]]
            if not all(own) and not _is_translated(table, group):
                continue
            text, answer, most, mark, grade = own if all(own) else group[1:]
            items.append(Item(number, answer, mark, text_column=text, max_column=most, grade=grade))
        return items

    def attempts(self, table: Table) -> list[int]:
        if not self.row_is_attempt:
            asked = table.cells.select(
                *self.accounts, *(c for c in table.cells.columns if slug(c) in _COLUMNS[:2])
            )
            if len(
                again := (~asked.select(_all=asked.to_struct()).to_series().is_first_distinct()).arg_true()
            ):
                raise InputError(
                    f"{table.where(again[0], self.items[0].answer)}: this student has answered that question "
                    "above. Download the results by user, or only the attempts that count."
                )
        return super().attempts(table)

    def answers(self, table: Table, item: Item) -> list[Answer]:
        """Return an item's answers. In an earlier output, an automatic score of 0 means ungraded."""
        found = super().answers(table, item)
        for answer in found:
            if answer.result and answer.mark == 0:
                answer.mark = None
        return found

    def total_header(self) -> str:
        if not re.search(r"\|\s*\d+\s*$", header := self.request.total or ""):
            raise InputError(
                "Blackboard imports totals only under the header of the quiz's own column, which ends in its "
                "id. In the Grade Center, choose Work Offline and Download, copy that header, and add it as "
                'in --column total="Quiz 3 [Total Pts: 10] |664617".'
            )
        return header.strip()


def _is_translated(table: Table, group: list[str]) -> bool:
    if len(group) != len(_COLUMNS):
        return False
    ids, _, _, maxima, _, _ = (set(map(tidy, table.texts(column))) - {""} for column in group)
    # The column of ids only repeats its own header.
    return ids == {tidy(table.header(group[0]))} and bool(maxima) and all(map(is_plain, maxima))
