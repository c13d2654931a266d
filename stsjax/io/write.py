"""This module writes a command's outputs, without replacing an input or a file that a user has changed.

The output's suffix selects the format. The input's dialect is kept as far as that format allows.
"""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from stsjax.errors import InputError
from stsjax.files import atomic, destination, expand_home
from stsjax.io.formats import FORMATS
from stsjax.io.table import Dialect, Table
from stsjax.io.workbook_edits import without_outdated_results
from stsjax.store import Store


def check_output(path: str | Path, inputs: Iterable[str | Path], *, table: bool = True) -> None:
    """Raise an InputError if the output would overwrite an input or cannot be written.

    Args:
        path: The output, or `-` for standard output.
        inputs: The files that must not be overwritten.
        table: Whether the name must end in a suffix of one of the FORMATS.
    """
    if str(path) == "-":
        return
    if table and _suffix(path) not in _formats_by_suffix():
        suffixes = ", ".join(_formats_by_suffix())
        raise InputError(f"The name {path} gives no format. End it with one of: {suffixes}.")
    target = destination(path)
    if os.path.isdir(target):  # noqa: PTH112 (Path.is_dir can raise PermissionError)
        raise InputError(f"The output {path} is a folder. Name a file.")
    if same := [source for source in inputs if _is_same_file(source, target)]:
        raise InputError(f"The output {path} would overwrite the input {same[0]}. Choose another name.")
    folder = next(parent for parent in target.parents if os.access(parent, os.F_OK))
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(f"Cannot write {path}: {folder} is not a folder that you may write to.")


def check_unchanged(path: str | Path) -> None:
    """Raise an InputError if the file exists, is not empty, and is not an unchanged output of stsjax."""
    digest = None if str(path) == "-" else digest_of(destination(path))
    if digest and not _outputs().read([digest]):
        raise changed_output(path)


def changed_output(path: str | Path) -> InputError:
    return InputError(
        f"{path} has been changed since stsjax wrote it, or was not written by stsjax here, so it may hold "
        "someone's work. Choose another name for the output, or add --force to replace it."
    )


def digest_of(path: Path) -> str | None:
    """Return the SHA-256 digest of a file, or None if the file is missing or empty."""
    try:
        if not (path.is_file() and path.stat().st_size):
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another name.") from error


@contextmanager
def replacing(path: str | Path, *, force: bool = False) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `path`, and record the result as an output of stsjax.

    Unless `force` is set, an existing file must pass `check_unchanged`.
    """
    with atomic(path) as draft:
        yield draft
        if digest := digest_of(draft):
            _outputs().write({digest: b"\1"})
        if not force:
            check_unchanged(path)


def write_table(
    tables: Table | Iterable[Table], path: str | Path, *, inputs: Iterable[str | Path], force: bool = False
) -> None:
    """Write a table atomically, so that an incomplete file never appears.

    Args:
        tables: The table, or its chunks, which are written as they come.
        path: The output, or `-` for standard output.
        inputs: The files that must not be overwritten.
        force: Whether to replace a file that a person has changed.
    """
    check_output(path, inputs)
    rest = iter([tables] if isinstance(tables, Table) else tables)
    first = next(rest)
    chunks: Iterable[Table] = chain([first], rest)
    dialect = _output_dialect(first.dialect, _suffix(path))
    if dialect.format != first.dialect.format:
        chunks = without_outdated_results(chunks)
    if str(path) == "-":
        FORMATS[dialect.format].write(chunks, sys.stdout.buffer, dialect)
        sys.stdout.buffer.flush()
    else:
        with replacing(path, force=force) as draft, draft.open("wb") as output:
            FORMATS[dialect.format].write(chunks, output, dialect)


def write_own_file(table: Table, path: str | Path) -> None:
    """Write a person's own work to disk. It does not count as an output, so no command will replace it."""
    dialect = _output_dialect(table.dialect, _suffix(path))
    with atomic(path) as draft, draft.open("wb") as output:
        FORMATS[dialect.format].write([table], output, dialect)
        output.flush()
        os.fsync(output.fileno())


def _outputs() -> Store:
    """Return the store that holds the digests of the outputs that stsjax has written."""
    return Store("outputs", {})


def _suffix(path: str | Path) -> str:
    return Path(path).suffix.lower()


def _formats_by_suffix() -> dict[str, str]:
    return {suffix: name for name, each in FORMATS.items() for suffix in each.suffixes}


def _is_same_file(source: str | Path, target: Path) -> bool:
    try:
        found = os.fstat(sys.stdin.fileno()) if str(source) == "-" else expand_home(source).stat()
        return os.path.samestat(found, target.stat())
    except OSError:
        return False


def _output_dialect(source: Dialect, suffix: str) -> Dialect:
    """Return the dialect for an output with this suffix.

    Standard output has no suffix. It gets the input's format if that is a text format, and otherwise CSV.
    """
    as_text = source.format if FORMATS[source.format].place == "line" else Dialect().format
    name = _formats_by_suffix().get(suffix, as_text)
    kept = source if name == source.format else Dialect(name, titles=source.titles, sheet=source.sheet)
    return FORMATS[name].adapt(kept, suffix)
