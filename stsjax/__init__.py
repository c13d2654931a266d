"""Short text similarity that adapts to a new domain from a few dozen labels.

docs/python.md lists the public names. The rest of the subpackages is free to change.
"""

from typing import TYPE_CHECKING, Any

from stsjax.errors import InputError, Notice

if TYPE_CHECKING:
    from stsjax.scoring.scorer import Scorer, load

__all__ = ["InputError", "Notice", "Scorer", "load"]


def __getattr__(name: str) -> Any:
    """Import JAX only when a scorer is asked for."""
    if name not in __all__:
        raise AttributeError(f"module 'stsjax' has no attribute {name!r}")
    from stsjax.scoring import scorer

    return getattr(scorer, name)


def __dir__() -> list[str]:
    return __all__
