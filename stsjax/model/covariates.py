"""The covariates that a user's model function receives."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from jaxtyping import Int

from stsjax.model.spec import Plate


class Covariates(Mapping[str, np.ndarray]):
    """This maps each covariate's name to one value for each row: its number, or the code of its category.

    A column of texts holds categories. Whole numbers come as integers, so they can index an array too.

    Args:
        columns: The numbers or the texts of each covariate.
        known: How many of the first rows the model was fitted on. Their categories have the lowest codes,
            so a code means the same in a fit and in a prediction.
    """

    def __init__(self, columns: Mapping[str, np.ndarray], known: int) -> None:
        self._columns, self._known = columns, known

    def __getitem__(self, name: str) -> np.ndarray:
        values = self._values(name)
        return values if values.dtype.kind in "if" else self.codes(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def categories(self, name: str) -> list[Any]:
        """Return the distinct values of a covariate, in the order of their codes."""
        values = self._values(name).tolist()
        return list(dict.fromkeys([*sorted(set(values[: self._known])), *sorted(set(values[self._known :]))]))

    def codes(self, name: str) -> Int[np.ndarray, " pair"]:
        """Return each row's position in `categories`. This treats numbers, such as ids, as categories too."""
        code = {category: number for number, category in enumerate(self.categories(name))}
        return np.array([code[value] for value in self._values(name).tolist()], int)

    def axis(self, name: str) -> Plate:
        """Return the posterior's axis for a covariate's categories."""
        return Plate(name, tuple(self.categories(name)))

    def plate(self, name: str) -> Any:
        """Return a NumPyro plate with one entry for each category."""
        import numpyro

        return numpyro.plate(plate_name(name), len(self.categories(name)))

    def _values(self, name: str) -> np.ndarray:
        if name not in self._columns:
            raise KeyError(
                f"The model asks for the covariate {name!r}, and has {list(self)}. "
                "Name it in `covariates`, or in data.covariates."
            )
        values = self._columns[name]
        return values.astype(int) if values.dtype.kind == "f" and not np.any(values % 1) else values


def plate_name(covariate: str) -> str:
    """Return the name of a covariate's plate. It leaves the covariate's own name free for a site."""
    return f"each {covariate} category"
