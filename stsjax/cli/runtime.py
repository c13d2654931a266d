"""The process-wide settings of JAX, which only a command may choose."""

import logging
import os
import re
import warnings
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from stsjax.files import cache_folder

UNREADABLE = "Error reading persistent compilation cache entry for '([^']*)'"  # how JAX warns, with a name


def set_up_jax(device: str | None = None) -> None:
    """Keep compiled code between processes, and share a GPU. The user's own settings win."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    logging.getLogger("jax").setLevel(logging.WARNING)
    import jax

    if device == "cpu" and not jax.config.values["jax_platforms"]:
        jax.config.update("jax_platforms", "cpu")
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    _repair_torn_entries(Path(jax.config.values["jax_compilation_cache_dir"]))


def _repair_torn_entries(folder: Path) -> None:
    """Make JAX's warning about a half-written entry of the compilation cache delete that entry.

    A killed job can leave such an entry, and JAX never replaces one. JAX warns and then compiles, so once
    the entry is deleted, the same run writes a whole one.
    """
    usual = warnings.showwarning

    def show(message: Warning | str, *rest: Any) -> None:
        unreadable = re.match(UNREADABLE, str(message))
        if not (unreadable and _delete_torn(folder, unreadable[1])):
            usual(message, *rest)

    warnings.filterwarnings("always", UNREADABLE)
    warnings.showwarning = show  # type: ignore[assignment]


def _delete_torn(folder: Path, name: str) -> bool:
    """Delete a function's half-written entries from the compilation cache, and say whether any went."""
    deleted = False
    for entry in folder.glob(f"{name}-*-cache"):
        with suppress(OSError):
            try:
                zlib.decompress(entry.read_bytes())
            except zlib.error:
                entry.unlink()
                deleted = True
    return deleted
