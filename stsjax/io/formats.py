"""The file formats, which reading, writing and their messages all look up here."""

from stsjax.io.base import TableFormat
from stsjax.io.delimited import Delimited
from stsjax.io.jsonl import JsonLines
from stsjax.io.parquet import Parquet
from stsjax.io.workbook import Workbook

# A file goes to the last entry that recognises it. The first takes any text.
FORMATS: dict[str, TableFormat] = {
    "delimited": Delimited(),
    "jsonl": JsonLines(),
    "xlsx": Workbook(),
    "parquet": Parquet(),
}
