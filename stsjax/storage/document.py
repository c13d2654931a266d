"""This module splits a document into a JSON header and named arrays, and holds tables in documents."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

Arrays = dict[str, np.ndarray]
Document = dict[str, Any]  # Its values are JSON's, or arrays.


def split(document: Document) -> tuple[Any, Arrays]:
    """Return the header, in which each array has become `{"array": path, "dtype": name}`, and the arrays."""
    arrays: Arrays = {}

    def header(value: Any, path: str) -> Any:
        match value:
            case np.ndarray():
                with np.errstate(over="ignore"):
                    short = value.astype(np.float32) if value.dtype == np.float64 else value
                arrays[path] = np.ascontiguousarray(short if np.array_equal(short, value) else value)
                return {"array": path, "dtype": value.dtype.name}
            case Mapping():
                return {key: header(child, f"{path}/{key}".removeprefix("/")) for key, child in value.items()}
            case list() | tuple():
                return [header(child, f"{path}/{at}") for at, child in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    return header(document, ""), arrays


def joined(header: Any, arrays: Arrays) -> Any:
    """Put the arrays back into a header that `split` made."""
    match header:
        case {"array": str(path), "dtype": str(dtype)}:
            return arrays[path].astype(dtype, copy=False)
        case dict():
            return {key: joined(child, arrays) for key, child in header.items()}
        case list():
            return [joined(child, arrays) for child in header]
    return header


def from_column(column: pl.Series) -> Any:
    """Return numbers as an array, and texts as their distinct `names` and each row's `codes`."""
    if column.dtype != pl.String:
        return column.to_numpy()
    names, codes = np.unique(column.to_numpy(), return_inverse=True)
    return {"names": names.tolist(), "codes": codes.astype(np.int32)}


def to_column(values: Any) -> pl.Series:
    if isinstance(values, np.ndarray):
        return pl.Series(values)
    return pl.Series(values["names"], dtype=pl.String).gather(values["codes"])


def from_table(table: pl.DataFrame) -> list[Document]:
    """Return a table as the list of its columns, each with its `name` and its `values`."""
    return [{"name": column.name, "values": from_column(column)} for column in table]


def to_table(columns: list[Document]) -> pl.DataFrame:
    return pl.DataFrame({column["name"]: to_column(column["values"]) for column in columns})
