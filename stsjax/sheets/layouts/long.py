"""A long sheet with a key: a row for each answer, and a column that names its question."""

from stsjax.io.table import Table
from stsjax.sheets import names
from stsjax.sheets.chunk import Chunk, Request, Slot
from stsjax.sheets.columns import describe, read_maxima
from stsjax.sheets.layouts.keyed import Keyed


class Long(Keyed):
    def __init__(self, first: Table, request: Request) -> None:
        super().__init__(first, request)
        chooser = self.chooser
        chooser.choose("question", names.QUESTION_ID, {"question"}, names.PROMPT)
        chooser.choose("text_b", {"textb"}, names.RESPONSE, {"answer"})
        chooser.choose("label", {"label"}, names.LABEL)
        example = f", such as {self.key.questions[0].name!r}" if self.key.questions else ""
        advice = f", or head each column of answers with its question in the key{example}"
        chooser.require("question", "the question", advice)
        chooser.require("text_b", "the student's answer")
        if "max_points" not in {*self.key.roles, *request.columns}:
            chooser.choose("max_points", {"maxpoints"}, names.MAXIMUM)
        own_columns = describe(chooser.roles)
        self._carried = self.choose_carried()
        self._description = self.describe(own_columns)

    @classmethod
    def recognises(cls, first: Table, request: Request) -> bool:
        return request.key is not None

    def read(self, table: Table) -> Chunk:
        roles = self.chooser.roles | self._carried
        slots = [Slot(roles["text_b"], roles.get("label"), table.texts(roles["question"]))]
        pairs, typed = self.join(table, slots, self._carried)
        if "max_points" in roles:
            pairs = pairs.with_columns(max_points=read_maxima(table, roles["max_points"]))
        return Chunk(self, table, pairs, slots, roles, self._description, typed=typed)
