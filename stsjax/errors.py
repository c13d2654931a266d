"""How stsjax tells a user that something is wrong."""

import difflib
import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """The user's input cannot be used. The message says what is wrong, where, and what to do."""


class CellError(InputError):
    """A fault in one cell of a table. A caller who knows the cell's place in a file can name that instead."""

    def __init__(self, row: int, column: str, fault: str) -> None:
        """`row` counts from 0, and `fault` says what is wrong and how to mend it."""
        super().__init__(row, column, fault)
        self.row, self.column, self.fault = row, column, fault

    def __str__(self) -> str:
        return f"Row {self.row + 1}: {self.fault}"


class Notice(UserWarning):
    """The work went on, but the user should know this before trusting the result."""


def notify(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=3)


def check_choice(what: str, name: str, choices: Iterable[str]) -> None:
    """Refuse a name that is not among the choices, and offer the nearest one."""
    choices = list(choices)
    if name not in choices:
        nearest = difflib.get_close_matches(str(name), choices, n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise InputError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(choices)}.")
