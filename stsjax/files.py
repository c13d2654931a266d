"""Where stsjax keeps its files, and how it writes them."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path


def data_folder() -> Path:
    """The folder of public data."""
    return Path(os.environ.get("STSJAX_DATA") or user_cache_path("stsjax") / "data").expanduser()


def cache_folder() -> Path:
    """The folder of features and compiled code. Deleting it costs only time."""
    return Path(os.environ.get("STSJAX_CACHE") or user_cache_path("stsjax") / "cache").expanduser()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to write to, which replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.part{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
