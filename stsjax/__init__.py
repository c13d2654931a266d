"""Short text similarity that adapts to a new domain from a few dozen labels.

docs/python.md lists the public names. The rest of the subpackages is free to change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stsjax.errors import InputError, Notice

if TYPE_CHECKING:
    from stsjax.model.prior import Prior
    from stsjax.scoring.regressor import SimilarityRegressor as SimilarityRegressor
    from stsjax.scoring.scorer import Scorer, load
    from stsjax.sheets.load import read_pairs

__all__ = ["InputError", "Notice", "Prior", "Scorer", "load", "read_pairs"]
# SimilarityRegressor stays out of `__all__`, since it needs scikit-learn and `import *` must not.
_HOMES = {
    "SimilarityRegressor": "scoring.regressor",
    "Prior": "model.prior",
    "Scorer": "scoring.scorer",
    "load": "scoring.scorer",
    "read_pairs": "sheets.load",
}


def __getattr__(name: str) -> Any:
    """Import JAX only when a scorer is asked for."""
    if name not in _HOMES:
        raise AttributeError(f"module 'stsjax' has no attribute {name!r}")
    return getattr(import_module(f"stsjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
