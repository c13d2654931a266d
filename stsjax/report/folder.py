"""Read a run's folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import xarray

from stsjax.errors import InputError
from stsjax.io.frames import read_frame

Columns = dict[str, type[pl.DataType]]

_FIT: Columns = {"model": pl.String, "train_size": pl.Int64}
_SCORE: Columns = _FIT | {"task": pl.String, "metric": pl.String}
_SUMMARY = _SCORE | {"mean": pl.Float64, "sd": pl.Float64}
_METRICS = _SCORE | {"domain": pl.String, "value": pl.Float64, "n_test": pl.Float64}
_DIAGNOSTICS = _FIT | dict.fromkeys(["max_rhat", "min_ess_bulk", "divergences"], pl.Float64)
_PAPER = _SCORE | {"paper": pl.Float64, "source": pl.String}
_DIFFERENCES = _SCORE | {"rival": pl.String} | dict.fromkeys(["difference", "lower", "upper"], pl.Float64)


@dataclass(frozen=True)
class Run:
    """The contents of a run's folder. A table whose file is absent has its columns and no rows."""

    provenance: dict[str, Any]
    summary: pl.DataFrame
    metrics: pl.DataFrame
    diagnostics: pl.DataFrame
    paper: pl.DataFrame
    differences: pl.DataFrame
    extras: dict[str, pl.DataFrame]  # the tables that the provenance gives a caption, as text
    posterior: xarray.Dataset | None
    predictions: pl.DataFrame | None


def read_run(folder: Path) -> Run:
    for name in ("summary.csv", "provenance.json"):
        if not (folder / name).is_file():
            raise InputError(f"{folder} is not a finished run: it has no {name}. `stsjax run` makes one.")
    provenance = _read_provenance(folder / "provenance.json")
    files = {path.stem: path for path in (folder / "tables").glob("*.csv")}
    return Run(
        provenance=provenance,
        summary=_read_table(folder / "summary.csv", _SUMMARY),
        metrics=_read_table(folder / "metrics.csv", _METRICS),
        diagnostics=_read_table(folder / "diagnostics.csv", _DIAGNOSTICS),
        paper=_read_table(folder / "tables" / "paper.csv", _PAPER),
        differences=_read_table(folder / "tables" / "differences.csv", _DIFFERENCES),
        extras={name: _read_text(files[name]) for name in provenance.get("tables", {}) if name in files},
        posterior=_read_posterior(folder / "posterior.nc"),
        predictions=read_predictions(folder, provenance),
    )


def read_predictions(folder: Path, provenance: dict[str, Any]) -> pl.DataFrame | None:
    """Read the test rows' predictions, or return None unless the provenance says that the run wrote them."""
    path = folder / "predictions.parquet"
    if not provenance.get("predictions") or not path.is_file():
        return None
    try:
        predictions = pl.read_parquet(path.read_bytes())
        # Naming the columns raises an error if one is missing.
        return predictions.with_columns("model", "task", "label", "prediction", "quantiles")
    except pl.exceptions.PolarsError as error:
        raise _damaged(path, error) from error


def _read_provenance(path: Path) -> dict[str, Any]:
    try:
        provenance = json.loads(path.read_bytes())
    except ValueError as error:
        raise _damaged(path, error) from error
    if not isinstance(provenance, dict) or "title" not in provenance:
        raise _damaged(path, "it has no title")
    return provenance


def _read_text(path: Path) -> pl.DataFrame:
    try:
        return read_frame(path)
    except pl.exceptions.PolarsError as error:
        raise _damaged(path, error) from error


def _read_table(path: Path, columns: Columns) -> pl.DataFrame:
    if not path.is_file():
        return pl.DataFrame(schema=columns)
    try:
        return _read_text(path).select(pl.col(name).cast(kind) for name, kind in columns.items())
    except pl.exceptions.PolarsError as error:
        raise _damaged(path, error) from error


def _read_posterior(path: Path) -> xarray.Dataset | None:
    if not path.is_file():
        return None
    try:
        return xarray.load_dataset(path, group="posterior", engine="h5netcdf")
    except (OSError, ValueError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, cause: object) -> InputError:
    reason = str(cause).partition("\n")[0]
    return InputError(f"{path} cannot be read ({reason}). Repeat the run to write it again.")
