"""A sheet whose numbered headers define its questions, as `Q1 - Response` and `Q1 - Expected Response` do."""

from collections.abc import Sequence

from stsjax.io.table import Table
from stsjax.sheets import names
from stsjax.sheets.chunk import Request
from stsjax.sheets.columns import Chooser
from stsjax.sheets.layouts.exports.export import Export
from stsjax.sheets.layouts.exports.questions import Item
from stsjax.sheets.layouts.wide import point_out_unused_grades
from stsjax.sheets.numbered_headers import NumberedHeader, by_role, check_holds_answers, numbered_headers


class Numbered(Export):
    """A sheet of numbered questions from no known tool, so that all its grades count as a person's."""

    title = "a sheet of numbered questions"
    maxima_origin = "the sheet or the key"
    sets_marked_aside = False

    def __init__(self, first: Table, request: Request) -> None:
        super().__init__(first, request)
        for item in self.items:
            check_holds_answers(first, item.answer)
        point_out_unused_grades(
            first, [column for item in self.items for column in (item.mark, item.max_column)]
        )

    @classmethod
    def fits(cls, first: Table, request: Request) -> bool:
        """Say whether the headers describe questions.

        With a key, a sheet of only answers and marks is `Wide`.
        """
        if Chooser(first, {}).matching(
            names.REFERENCE | names.RESPONSE | names.PROMPT | {"question", "textb"}
        ):
            return False
        roles = {(header.number, header.role) for header in numbered_headers(first)}
        answered = {number for number, role in roles if role == "answer"}
        asked = {number for number, role in roles if role == "question"}
        referenced = {number for number, role in roles if role == "reference"}
        told = {"maximum"} | (set() if request.key else {"mark"})
        return bool(
            referenced & (answered | asked)
            or (len(asked) > 1 and asked == answered)
            or any(role in told and number in answered for number, role in roles)
        )

    @classmethod
    def find_items(cls, table: Table) -> list[Item]:
        return numbered_items(table, numbered_headers(table))


def numbered_items(table: Table, numbered: Sequence[NumberedHeader]) -> list[Item]:
    items = []
    for number, headers in by_role(table, numbered).items():
        columns = {role: header.column for role, header in headers.items()}
        # If no column is headed as the answer, the column headed by the question's number holds it.
        if answer := columns.get("answer") or columns.pop("question", None):
            items.append(
                Item(
                    number,
                    answer,
                    columns.get("mark"),
                    max_points=next(
                        (each.max_points for each in headers.values() if each.max_points is not None), None
                    ),
                    text_column=columns.get("question"),
                    reference_column=columns.get("reference"),
                    max_column=columns.get("maximum"),
                )
            )
    return items
