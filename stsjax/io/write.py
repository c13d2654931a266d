"""Writing a table in the format that the output's name asks for, as much like its input as that allows."""

import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from stsjax.errors import InputError
from stsjax.files import atomic
from stsjax.io import delimited, jsonl, parquet, workbook
from stsjax.io.table import Dialect, Format, Table

_FORMATS: dict[str, Format] = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".txt": "delimited",
    ".xlsx": "xlsx",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}


def check_output(path: str | Path, inputs: Iterable[str | Path], *, table: bool = True) -> None:
    """Refuse an output that is an input, or cannot be written. A `table` must also have a known extension."""
    if str(path) == "-":
        return
    target = Path(path).expanduser()
    if table and target.suffix.lower() not in _FORMATS:
        raise InputError(f"The name {path} gives no format. End it with one of: {', '.join(_FORMATS)}.")
    if os.path.isdir(target):  # noqa: PTH112 (unlike Path's, it does not raise)
        raise InputError(f"The output {path} is a folder. Name a file.")
    for source in inputs:
        if _is_same_file(source, target):
            raise InputError(f"The output {path} would overwrite the input {source}. Choose another name.")
    folder = next(parent for parent in target.absolute().parents if os.access(parent, os.F_OK))
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(f"Cannot write {path}: {folder} is not a folder that you may write to.")


def _is_same_file(source: str | Path, target: Path) -> bool:
    try:
        found = os.fstat(sys.stdin.fileno()) if str(source) == "-" else Path(source).expanduser().stat()
        return os.path.samestat(found, target.stat())
    except OSError:
        return False


def write_table(tables: Table | Iterable[Table], path: str | Path, *, inputs: Iterable[str | Path]) -> None:
    """Write a table, or its chunks as they come, to a file that appears only when it is whole.

    `-` is standard output. `inputs` are the files that must not be overwritten.
    """
    check_output(path, inputs)
    chunks = iter([tables] if isinstance(tables, Table) else tables)
    first = next(chunks)
    dialect = _output_dialect(first.dialect, Path(path).suffix.lower())
    chunks = chain([first], chunks)
    write_text = jsonl.write if dialect.format == "jsonl" else delimited.write
    if str(path) == "-":
        write_text(chunks, sys.stdout.buffer, dialect)
        sys.stdout.buffer.flush()
        return
    try:
        with atomic(Path(path).expanduser()) as draft:
            if dialect.format == "xlsx":
                workbook.write(chunks, draft)
            elif dialect.format == "parquet":
                parquet.write(chunks, draft)
            else:
                with draft.open("wb") as file:
                    write_text(chunks, file, dialect)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def _output_dialect(source: Dialect, suffix: str) -> Dialect:
    """The input's dialect, changed only as far as the output's extension demands."""
    target = _FORMATS.get(suffix, "jsonl" if source.format == "jsonl" else "delimited")
    if target != source.format:
        # Excel reads UTF-8 as such only after a byte-order mark.
        bom = source.format == "xlsx" and suffix == ".csv"
        source = Dialect(target, bom=bom, titles=source.titles)
    if suffix == ".tsv" != source.suffix:
        return replace(source, separator="\t", sep_line=False)
    if suffix == ".csv" != source.suffix and source.separator == "\t":
        return replace(source, separator=";" if source.decimal_comma else ",", quoted=True)
    return source
