"""The last few posteriors, kept on disk, so that a command repeated on the same labels does not sample again.

The same model, rows, sampler, seed and code give the same draws, so this changes no result.
"""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path

from stsjax.store import Store

MOST_FITS, MOST_BYTES = 8, 50 << 20  # the bytes are of one fit
PACKAGES = ("fitting", "inference", "model")  # the code that decides the draws
LIBRARIES = ("jax", "jaxlib", "numpy", "numpyro", "scipy")

_is_on = ContextVar("is_on", default=False)


@contextmanager
def kept() -> Iterator[None]:
    """Keep and reuse the fits inside this block. A program has its scorer for that, so only commands do."""
    token = _is_on.set(True)
    try:
        yield
    finally:
        _is_on.reset(token)


def is_on() -> bool:
    return _is_on.get()


def reused(inputs: object, compute: Callable[[], bytes]) -> bytes:
    """What `compute` gave in a recent call with the same `inputs`, or else what it gives now."""
    key = hashlib.sha256(pickle.dumps((inputs, _code()))).hexdigest()
    store = Store("fits", {"fit": key})
    if found := store.read([key]):
        return found[key]
    if len(record := compute()) <= MOST_BYTES:
        store.write({key: record})
        with suppress(OSError):  # another process may be pruning too
            files = sorted(store.path.parent.glob("*.sqlite"), key=lambda file: file.stat().st_mtime_ns)
            for old in files[:-MOST_FITS]:
                old.unlink()
    return record


def _code() -> list[bytes | str]:
    root = Path(__file__).parents[1]
    sources = sorted(file for package in PACKAGES for file in (root / package).rglob("*.py"))
    return [*(file.read_bytes() for file in sources), *map(version, LIBRARIES)]
