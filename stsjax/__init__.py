"""Short text similarity that adapts to a new domain from a few dozen labels.

docs/reference/python.md lists the public names. The rest of the subpackages is free to change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stsjax.errors import InputError, Notice

if TYPE_CHECKING:
    from stsjax.api.regressor import SimilarityRegressor as SimilarityRegressor
    from stsjax.api.report import write_report
    from stsjax.api.scorer import Scorer, load
    from stsjax.judge.settings import Judge
    from stsjax.model.prior import Prior
    from stsjax.runs.load import load_run
    from stsjax.sheets.lists import read_list
    from stsjax.sheets.load import read_pairs

__all__ = [
    "InputError",
    "Judge",
    "Notice",
    "Prior",
    "Scorer",
    "load",
    "load_run",
    "read_list",
    "read_pairs",
    "write_report",
]
# SimilarityRegressor stays out of `__all__`, since it needs scikit-learn and `import *` must not.
_HOMES = {
    "SimilarityRegressor": "api.regressor",
    "Judge": "judge.settings",
    "Prior": "model.prior",
    "Scorer": "api.scorer",
    "load": "api.scorer",
    "load_run": "runs.load",
    "read_list": "sheets.lists",
    "read_pairs": "sheets.load",
    "write_report": "api.report",
}


def __getattr__(name: str) -> Any:
    """Import JAX only when a scorer is asked for."""
    if name not in _HOMES:
        raise AttributeError(f"module 'stsjax' has no attribute {name!r}")
    return getattr(import_module(f"stsjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
