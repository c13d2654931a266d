"""Find an answer key, which is in a file of its own or in a sheet of the answers' workbook."""

import os

from stsjax.errors import InputError
from stsjax.files import expand_home
from stsjax.io.table import Table
from stsjax.io.worksheet import choose_other_sheet
from stsjax.sheets.files import read_beside, read_table

Location = str | os.PathLike[str]


def read_key_file(
    answers: object, key: Location | None, key_sheet: str | None, *, encoding: str | None, sheet: str | None
) -> Table | None:
    """Read the table of the key, or return None if the user named no key.

    Args:
        answers: The answers' file, whose sheet `key_sheet` is the key if there is no `key`.
        key: The key's own file.
        key_sheet: The key's sheet in a workbook.
        encoding, sheet: As the user gave them for the answers.
    """
    if key_sheet is None:
        return None if key is None else read_beside(key, encoding=encoding, sheet=sheet, runs_on=True)
    path = answers if key is None else key
    if not isinstance(path, str | os.PathLike) or (key is None and os.fspath(path) == "-"):
        raise InputError("The key's sheet needs its workbook's name. Give that with --key (key in Python).")
    table = read_table(os.fspath(path), sheet=key_sheet, runs_on=True)
    if table.dialect.sheet is None:
        raise InputError(
            f"{table.source} is no workbook, so it has no sheet {key_sheet!r}. Leave out --key-sheet "
            "(key_sheet in Python), and give the key's file with --key."
        )
    return table


def answers_sheet(answers: object, key: object, key_sheet: str | None, sheet: str | None) -> str | None:
    """Return the answers' sheet: the one named or, if the workbook holds the key too, its other sheet."""
    if key_sheet is None or not isinstance(answers, str | os.PathLike):
        return sheet
    path = expand_home(os.fspath(answers))
    same = key is None or (isinstance(key, str | os.PathLike) and _is_file(key, path))
    if same and sheet == key_sheet:
        raise InputError(f"The sheet {sheet!r} cannot hold both the answers and the key. Name two sheets.")
    return choose_other_sheet(path, os.fspath(answers), key_sheet) if same and sheet is None else sheet


def _is_file(name: Location, path: os.PathLike[str]) -> bool:
    return os.path.realpath(expand_home(os.fspath(name))) == os.path.realpath(path)
