"""Format 2: a `FitResult` as it is, record by record, so that loading builds nothing.

The names of the records and of their fields are the format. A later field needs a default under which older
files mean what they meant. A file can name only the records listed here, so it never makes code run.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from stsjax.config import Settings
from stsjax.data.label_range import LabelRange
from stsjax.errors import check_choice
from stsjax.features.functions import NamedFunction
from stsjax.fitting.choice import Choice
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Design, ModelConfig, TaskDesign
from stsjax.fitting.fitted import FittedModel
from stsjax.fitting.grouping import Grouping
from stsjax.fitting.peers import Peers
from stsjax.fitting.standardizer import Standardizer
from stsjax.inference.diagnostics import Diagnostics
from stsjax.inference.posterior import Posterior
from stsjax.model import spec
from stsjax.model.likelihoods import LIKELIHOODS, Likelihood
from stsjax.model.prior import Prior
from stsjax.model.text_effect import Basis
from stsjax.model.tree import Tree
from stsjax.scoring.labelled_queries import LabelledQueries
from stsjax.scoring.result import FitResult

Arrays = dict[str, np.ndarray]
RECORDS: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        *(FitResult, Settings, ModelConfig, Prior, LabelRange, Dataset, NamedFunction),
        *(FittedModel, Design, TaskDesign, Standardizer, Grouping, Tree, Basis, Posterior, Diagnostics),
        *(spec.ModelSpec, spec.ModelData, spec.Level, spec.Plate, spec.Residual, spec.Outliers),
        *(spec.Uniform, spec.LogNormal, spec.Pooled, spec.Graders, Choice, Peers, LabelledQueries),
    )
}


# The fields that release 0.2.0 did not write, with the values under which its files mean what they meant.
ABSENT: dict[str, dict[str, Any]] = {"Prior": {"text_dimensions": None}}


def write(result: FitResult) -> tuple[Any, Arrays]:
    """The header, and the arrays that it refers to by their paths, such as `model/posterior/draws/noise`."""
    arrays: Arrays = {}
    if result.inputs.functions:
        values = result.settings.feature_values
        names = [each if isinstance(each, str) else NamedFunction(each.name) for each in values]
        result = replace(result, settings=result.settings.snapshot(features=names))
    if callable(result.settings.sampler):
        result = replace(
            result, settings=result.settings.snapshot(sampler=result.settings.sampler_value.name)
        )
    return _encode(result, "", arrays), arrays


def read(about: Any, arrays: Arrays) -> FitResult:
    return _decode(about, arrays)


def _encode(value: Any, path: str, arrays: Arrays) -> Any:
    """Numbers, strings and lists stand as they are. Anything else is an object, keyed by its kind."""

    def part(name: object, child: Any) -> Any:
        return _encode(child, f"{path}/{name}" if path else str(name), arrays)

    if is_dataclass(value) or hasattr(value, "_fields"):
        kind: Any = next((kind for kind in RECORDS.values() if isinstance(value, kind)), type(value))
        names = [field.name for field in fields(kind)] if is_dataclass(kind) else kind._fields
        parts = {name: part(name, getattr(value, name)) for name in names}
        if isinstance(value, Likelihood):
            return {"likelihood": value.name, "fields": parts}
        return {"record": kind.__name__, "fields": parts}
    match value:
        case np.ndarray():
            with np.errstate(over="ignore"):
                short = value.astype(np.float32) if value.dtype == np.float64 else value
            arrays[path] = np.ascontiguousarray(short if np.array_equal(short, value) else value)
            return {"array": path, "dtype": value.dtype.name}
        case pl.DataFrame():
            return {"frame": [[column.name, part(at, column)] for at, column in enumerate(value)]}
        case pl.Series() if value.dtype == pl.String:
            names, codes = np.unique(value.to_numpy(), return_inverse=True)
            return {"names": names.tolist(), "codes": part("codes", codes.astype(np.int32))}
        case pl.Series():
            return _encode(value.to_numpy(), path, arrays)
        case Mapping():
            items = ((key, key if isinstance(key, str) else at) for at, key in enumerate(value))
            return {"map": [[part(name, key), part(name, value[key])] for key, name in items]}
        case tuple():
            return {"tuple": [part(at, child) for at, child in enumerate(value)]}
        case list():
            return [part(at, child) for at, child in enumerate(value)]
        case np.generic():
            return value.item()
    return value


def _decode(value: Any, arrays: Arrays) -> Any:
    def decoded(parts: dict[str, Any]) -> dict[str, Any]:
        return {name: _decode(child, arrays) for name, child in parts.items()}

    match value:
        case {"record": name, "fields": parts}:
            return RECORDS[name](**ABSENT.get(name, {}) | decoded(parts))
        case {"likelihood": name, "fields": parts}:
            check_choice("likelihood", name, LIKELIHOODS)
            return LIKELIHOODS[name](**decoded(parts))
        case {"array": path, "dtype": dtype}:
            return arrays[path].astype(dtype, copy=False)
        case {"frame": columns}:
            return pl.DataFrame(decoded(dict(columns)))
        case {"names": names, "codes": codes}:
            return pl.Series(names, dtype=pl.String).gather(_decode(codes, arrays))
        case {"map": items}:
            return dict(_decode(items, arrays))
        case {"tuple": children}:
            return tuple(_decode(children, arrays))
        case list():
            return [_decode(child, arrays) for child in value]
    return value
