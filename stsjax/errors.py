"""This module defines the errors and warnings that stsjax shows to its users."""

import difflib
import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """The user's input cannot be used. The message says what is wrong, where, and what to do."""


class Incompatible(InputError):
    """Two settings cannot be used together, though each is valid. A sweep skips such a job."""


class CellError(InputError):
    """One cell of a table cannot be used.

    A caller that knows the cell's position in a file can report that position instead of the row number.
    """

    def __init__(self, row: int, column: str, fault: str) -> None:
        """Record the cell's row (counted from 0), its column, and what is wrong and how to fix it."""
        super().__init__(row, column, fault)
        self.row, self.column, self.fault = row, column, fault

    def __str__(self) -> str:
        return f"Row {self.row + 1}: {self.fault}"


class Notice(UserWarning):
    """A notice is a warning that the user should read before trusting the result. The work continues."""


def notify(message: str) -> None:
    """Issue the message as a `Notice` warning."""
    warnings.warn(message, Notice, stacklevel=3)


def check_choice(what: str, name: str, choices: Iterable[str]) -> None:
    """Raise an InputError that suggests the nearest choice if `name` is not among the choices."""
    choices = list(choices)
    if name not in choices:
        nearest = difflib.get_close_matches(str(name), choices, n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise InputError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(choices)}.")
