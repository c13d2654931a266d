"""Users' own files: read as people save them, and written back the way they came."""

from stsjax.data.tables.columns import Columns, choose_columns, to_pairs
from stsjax.data.tables.labelling import ReturnedLabels, check_unlabelled, to_label
from stsjax.data.tables.ranking import Ranking, to_ranking
from stsjax.data.tables.read import read_chunks, read_table, rereadable
from stsjax.data.tables.sheets import Sheet, as_sheet, join_key
from stsjax.data.tables.table import Dialect, Table
from stsjax.data.tables.write import check_output, write_table

__all__ = [
    "Columns",
    "Dialect",
    "Ranking",
    "ReturnedLabels",
    "Sheet",
    "Table",
    "as_sheet",
    "check_output",
    "check_unlabelled",
    "choose_columns",
    "join_key",
    "read_chunks",
    "read_table",
    "rereadable",
    "to_label",
    "to_pairs",
    "to_ranking",
    "write_table",
]
