"""A user's own feature, as a function of a pair's two texts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np
import polars as pl

from stsjax.errors import CellError, InputError

Function = Callable[[str, str], float]


@dataclass(frozen=True)
class NamedFunction:
    """A user's feature function. A model file holds only its name, so that opening one runs no code."""

    name: str
    function: Function | None = None

    @classmethod
    def of(cls, function: Function) -> "NamedFunction":
        """Wrap a function under its own name, or a callable object under the name of its class."""
        inner = function.func if isinstance(function, partial) else function
        return cls(getattr(inner, "__name__", type(inner).__name__).strip("<>"), function)

    def column(self, pairs: pl.DataFrame, wanted: np.ndarray | None = None) -> pl.Series:
        """Evaluate the function on each row, or on those in the mask `wanted`, once per distinct pair."""
        if self.function is None:
            raise self.missing("The model")
        rows = np.arange(pairs.height) if wanted is None else np.flatnonzero(wanted)
        texts, values = pairs.select("text_a", "text_b")[rows].rows(), {}
        for row, pair in zip(rows.tolist(), texts, strict=True):
            if pair not in values:
                values[pair] = self._checked(self.function(*pair), row)
        return pl.Series(self.name, [values[pair] for pair in texts], pl.Float64)

    def missing(self, model: str) -> InputError:
        return InputError(
            f"{model} has the feature {self.name!r}, which is a function, and a model file holds no code. "
            f"Load it in Python, with stsjax.load(path, features=[{self.name}])."
        )

    def _checked(self, value: object, row: int) -> float:
        if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
            raise CellError(
                row,
                "text_b",
                f"the feature {self.name!r} gave {value!r:.60}. "
                "Make it return one finite number for each text_a and text_b.",
            )
        return float(value)
