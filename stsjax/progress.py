"""This module provides progress bars, which are drawn only on a terminal, and only if the caller asks."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Thread
from time import monotonic
from typing import Any, NamedTuple

from tqdm import tqdm

DELAY_SECONDS = 1.0  # Work that is over sooner gets no bar.
REDRAW_SECONDS = 0.5
MIN_TIMED_SECONDS = 1.0  # A forecast needs at least this much timed work.

_shown = ContextVar("shown", default=False)


class _Mark(NamedTuple):
    time: float
    done: float


class Bar(tqdm):
    """A bar whose clock runs during a long step, and whose forecast leaves out the first step.

    The first step pays for loading and compiling, so it says nothing about the others.

    Args:
        uneven: Whether to forecast from the latest step alone, because earlier ones may have been cached.
        options: The options of `tqdm`.
    """

    monitor_interval = 0  # The bar redraws itself, so it needs no monitor from tqdm.

    def __init__(self, *, uneven: bool = False, **options: Any) -> None:
        self._uneven, self._closed = uneven, Event()
        self._first: _Mark | None = None
        self._last: _Mark | None = None
        super().__init__(delay=DELAY_SECONDS, mininterval=REDRAW_SECONDS, miniters=0, **options)
        if not self.disable:
            Thread(target=self._redraw, daemon=True).start()

    @property
    def format_dict(self) -> dict[str, Any]:
        """The numbers that tqdm draws. A rate of zero is drawn as unknown."""
        first, last, rate = self._first, self._last, 0.0
        if first and last and last.time - first.time >= MIN_TIMED_SECONDS:
            rate = (last.done - first.done) / (last.time - first.time)
        return super().format_dict | {"rate": rate}

    def update(self, n: float | None = 1) -> None:
        """Count `n` more steps as done. Several threads may call this at once."""
        if self.disable:
            return
        with self.get_lock():
            if n:
                before, self._last = self._last, _Mark(monotonic(), self.n + n)
                self._first = (before if self._uneven else self._first) or self._last
            super().update(n)

    def close(self) -> None:
        self._closed.set()
        with self.get_lock():
            super().close()

    def _redraw(self) -> None:
        while not self._closed.wait(REDRAW_SECONDS):
            self.update(0)


@contextmanager
def shown() -> Iterator[None]:
    """Draw progress bars for the work inside this block, if standard error is a terminal."""
    token = _shown.set(True)
    try:
        yield
    finally:
        _shown.reset(token)


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def bar(
    label: str, total: int | None, *, leave: bool | None = None, disable: bool = False, **options: Any
) -> Bar:
    """Return a progress bar to use as a context manager. A bar inside another is erased when it ends."""
    disable = disable or not (_shown.get() and on_terminal())
    return Bar(desc=label, total=total, leave=leave, disable=disable, **options)
