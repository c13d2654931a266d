"""The process-wide settings of JAX, which only a command may choose."""

import logging
import os

from stsjax.files import cache_folder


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
