"""This module holds the flags of a table's rows, as values that code can combine and test."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from jaxtyping import Bool

from stsjax.flags import Flag, describe

Mask = Bool[np.ndarray, " row"]
_SCHEMA = pl.Schema({"row": pl.Int64(), "flag": pl.String(), "detail": pl.String()})


@dataclass(frozen=True, eq=False)
class RowFlags:
    """The flags of a table's rows. A row may have several, which keep the order in which they were added."""

    size: int
    raised: pl.DataFrame  # One line for each flag of each row: `row`, `flag` and `detail`.

    @classmethod
    def of(cls, flags: pl.Series) -> Self:
        """Make flags from a column with one flag a row, which is null or empty where there is none."""
        rows = (flags != "").arg_true()
        return cls(
            len(flags), pl.DataFrame({"row": rows, "flag": flags[rows], "detail": [""] * len(rows)}, _SCHEMA)
        )

    @classmethod
    def where(cls, mask: Mask, flag: Flag, detail: str | Sequence[str] = "") -> Self:
        """Raise one flag on the rows where the mask is true, with one detail for all of them or for each."""
        rows = np.flatnonzero(mask)
        details = [detail] * len(rows) if isinstance(detail, str) else detail
        return cls(
            len(mask),
            pl.DataFrame({"row": rows, "flag": [flag.value] * len(rows), "detail": details}, _SCHEMA),
        )

    @classmethod
    def none(cls, size: int) -> Self:
        return cls(size, pl.DataFrame(schema=_SCHEMA))

    def __add__(self, other: "RowFlags") -> "RowFlags":
        return RowFlags(self.size, pl.concat([self.raised, other.raised]))

    def placed(self, rows: np.ndarray, size: int) -> "RowFlags":
        """Move these flags to the given rows of a longer table."""
        return RowFlags(size, self.raised.with_columns(row=np.asarray(rows, int)[self.raised["row"]]))

    def has(self, flags: Collection[Flag]) -> Mask:
        """Say which rows have one of these flags."""
        return self._rows(self.raised.filter(_is_among(flags)))

    def has_other_than(self, flags: Collection[Flag]) -> Mask:
        """Say which rows have a flag that is not among these."""
        return self._rows(self.raised.filter(~_is_among(flags)))

    def without(self, flags: Collection[Flag], mask: Mask) -> "RowFlags":
        """Remove these flags from the rows where the mask is true."""
        return RowFlags(
            self.size, self.raised.filter(~(_is_among(flags) & pl.Series(mask[self.raised["row"]])))
        )

    def cleared(self, mask: Mask) -> "RowFlags":
        """Remove all flags from the rows where the mask is true."""
        return RowFlags(self.size, self.raised.filter(~mask[self.raised["row"]]))

    def detailed(self, detail: Callable[[int, str], str]) -> "RowFlags":
        """Give each flag that has no detail the one that `detail(row, flag)` returns."""
        details = [own or detail(row, flag) for row, flag, own in self.raised.iter_rows()]
        return RowFlags(self.size, self.raised.with_columns(detail=pl.Series(details, dtype=pl.String)))

    def words(self, a: str = "text_a", b: str = "text_b") -> pl.Series:
        """Return the column `review`, with each row's flags in words. `a` and `b` name the two texts."""
        worded: dict[int, list[str]] = {}
        for row, flag, detail in self.raised.iter_rows():
            worded.setdefault(row, []).append(describe(flag, detail, a, b))
        return pl.Series("review", ["; ".join(worded.get(row, ())) for row in range(self.size)], pl.String)

    def _rows(self, raised: pl.DataFrame) -> Mask:
        return np.isin(np.arange(self.size), raised["row"])


def _is_among(flags: Collection[Flag]) -> pl.Expr:
    return pl.col("flag").is_in([flag.value for flag in flags])
