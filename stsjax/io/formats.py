"""This module holds the registry of the file formats that can be read and written."""

from stsjax.io.base import TableFormat
from stsjax.io.delimited import Delimited
from stsjax.io.jsonl import JsonLines
from stsjax.io.parquet import Parquet
from stsjax.io.workbook import Workbook

# A file is read by the last entry that recognises it. The first entry accepts any text.
FORMATS: dict[str, TableFormat] = {
    "delimited": Delimited(),
    "jsonl": JsonLines(),
    "xlsx": Workbook(),
    "parquet": Parquet(),
}
