"""This module shows a command's progress and notices. All of them go to standard error."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from stsjax import progress
from stsjax.errors import Notice


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


@contextmanager
def attached() -> Iterator[list[str]]:
    """Show progress bars, and each distinct notice once. Yields the notices so far."""
    notices: list[str] = []
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if not issubclass(category, Notice):
            usual(message, category, *where)
        elif str(message) not in notices:
            notices.append(str(message))
            say(f"Note: {message}")

    with warnings.catch_warnings(), progress.shown():
        warnings.simplefilter("always", Notice)
        warnings.showwarning = show  # type: ignore[assignment]
        yield notices
