"""The ways in which people arrange pairs in a table. A new one is a module here, and an entry below."""

from stsjax.io.table import Table
from stsjax.sheets.layouts.exports.blackboard import Blackboard
from stsjax.sheets.layouts.exports.canvas import ClassicQuiz, NewQuiz
from stsjax.sheets.layouts.exports.google_forms import GoogleForms
from stsjax.sheets.layouts.exports.microsoft_forms import MicrosoftForms
from stsjax.sheets.layouts.exports.moodle import Moodle
from stsjax.sheets.layouts.exports.numbered import Numbered
from stsjax.sheets.layouts.long import Long
from stsjax.sheets.layouts.pairs import Pairs
from stsjax.sheets.layouts.wide import Wide
from stsjax.sheets.sheet import Request, SheetLayout

# From the general to the particular: the last one that recognises a table reads it.
LAYOUTS: dict[str, type[SheetLayout]] = {
    "pairs": Pairs,
    "long": Long,
    "wide": Wide,
    "numbered": Numbered,
    "moodle": Moodle,
    "canvas": ClassicQuiz,
    "canvas new": NewQuiz,
    "google forms": GoogleForms,
    "microsoft forms": MicrosoftForms,
    "blackboard": Blackboard,
}


def choose_layout(first: Table, request: Request) -> SheetLayout:
    """The layout of the table that starts with the chunk `first`."""
    layout = next(layout for layout in reversed(LAYOUTS.values()) if layout.recognises(first, request))
    return layout(first, request)
