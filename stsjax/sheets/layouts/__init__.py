"""The layouts in which people arrange pairs in a table. To add one, write a module and list it below."""

from stsjax.io.table import Table
from stsjax.sheets.chunk import Request, SheetLayout
from stsjax.sheets.layouts.exports.blackboard import Blackboard
from stsjax.sheets.layouts.exports.canvas import ClassicQuiz, NewQuiz
from stsjax.sheets.layouts.exports.google_forms import GoogleForms
from stsjax.sheets.layouts.exports.microsoft_forms import MicrosoftForms
from stsjax.sheets.layouts.exports.moodle import Moodle
from stsjax.sheets.layouts.exports.numbered import Numbered
from stsjax.sheets.layouts.long import Long
from stsjax.sheets.layouts.pairs import PairRows
from stsjax.sheets.layouts.wide import Wide

# The layouts run from general to specific, and the last one that recognises a table reads it.
LAYOUTS: dict[str, type[SheetLayout]] = {
    "pairs": PairRows,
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
    """Return the layout of the table that starts with the chunk `first`."""
    layout = next(layout for layout in reversed(LAYOUTS.values()) if layout.recognises(first, request))
    return layout(first, request)
