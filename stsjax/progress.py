"""This module provides progress bars, which are drawn only if the caller has asked for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_shown = ContextVar("shown", default=False)


@contextmanager
def shown() -> Iterator[None]:
    """Draw progress bars on standard error for the work inside this block."""
    token = _shown.set(True)
    try:
        yield
    finally:
        _shown.reset(token)


def bar(label: str, total: int | None, **options: Any) -> tqdm:
    """Return a progress bar to use as a context manager. The bar appears only after one second."""
    return tqdm(desc=label, total=total, disable=not _shown.get(), delay=1, mininterval=0.5, **options)
