"""The scorer behind scikit-learn's interface."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from stsjax.api.scorer import Scorer
from stsjax.arguments import wrong_type
from stsjax.config import Keywords
from stsjax.data.frames import to_polars
from stsjax.errors import InputError

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise ImportError("SimilarityRegressor needs scikit-learn: pip install 'stsjax[sklearn]'") from error


@dataclass(kw_only=True, eq=False, repr=False)
class SimilarityRegressor(RegressorMixin, BaseEstimator, Keywords):
    """A scikit-learn regressor on pairs of texts. It has the keywords of `Scorer`.

    X is a table of pairs, or rows of two texts. Rows of numbers get the columns x0, x1 and so on.

    Attributes:
        scorer_: The fitted `Scorer`, which also has the intervals and the posterior.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the rows of X whose label in y is not NaN. Labels within X play no part."""
        table = _table(X)
        try:
            labels = np.asarray(y, float).reshape(table.height)
        except (TypeError, ValueError):
            raise wrong_type("y", y, f"a number for each of the {table.height} rows of X") from None
        self.scorer_ = Scorer(**self.keywords()).fit(table.with_columns(label=pl.Series(labels)))
        self.n_features_in_ = table.width
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's expected label."""
        check_is_fitted(self)
        return self.scorer_.predict(_table(X))["prediction"].to_numpy(writable=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


def _table(X: Any) -> pl.DataFrame:
    if hasattr(X, "columns"):
        return to_polars(X)
    rows = np.asarray(X, object)
    if rows.ndim == 2 and rows.shape[1] == 2 and all(isinstance(cell, str) for cell in rows.flat):
        return pl.DataFrame(rows.tolist(), {"text_a": pl.String, "text_b": pl.String}, orient="row")
    if rows.ndim == 2 and not any(isinstance(cell, str) for cell in rows.flat):
        return pl.DataFrame(
            rows.astype(float), [f"x{column}" for column in range(rows.shape[1])], orient="row"
        )
    raise InputError(
        "X must be a DataFrame of pairs, or rows of two texts, or rows of numbers. "
        "In a Pipeline, keep the columns' names with set_output(transform='pandas')."
    )
