"""Users' own files: read as people save them, and written back the way they came."""

from stsjax.data.tables.columns import Columns, choose_columns, to_pairs
from stsjax.data.tables.ranking import Ranking, to_ranking
from stsjax.data.tables.read import read_chunks, read_table
from stsjax.data.tables.sheets import Sheet, join_key
from stsjax.data.tables.table import Dialect, Table
from stsjax.data.tables.write import check_output, write_table

__all__ = [
    "Columns",
    "Dialect",
    "Ranking",
    "Sheet",
    "Table",
    "check_output",
    "choose_columns",
    "join_key",
    "read_chunks",
    "read_table",
    "to_pairs",
    "to_ranking",
    "write_table",
]
