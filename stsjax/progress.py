"""Progress bars, which stay silent unless the caller has asked for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_shown = ContextVar("shown", default=False)


@contextmanager
def shown() -> Iterator[None]:
    """Draw the bars of the work inside this block on standard error."""
    token = _shown.set(True)
    try:
        yield
    finally:
        _shown.reset(token)


def bar(label: str, total: int | None, **options: Any) -> tqdm:
    """A bar to use as a context manager. Work that ends within a second draws nothing."""
    return tqdm(desc=label, total=total, disable=not _shown.get(), delay=1, mininterval=0.5, **options)
