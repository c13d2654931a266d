"""This module writes a run's folder. docs/reference/formats.md describes its files."""

import io
import json
import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from stsjax.errors import InputError
from stsjax.experiments.results import Results
from stsjax.io.frames import as_csv
from stsjax.io.run_files import (
    FOLDERS,
    PREDICTIONS,
    PROVENANCE,
    USUAL_NAMES,
    extras,
    main_files,
    provenance,
    save,
)

FORMAT = 1
PACKAGES = ("stsjax", "jax", "jaxlib", "numpyro", "numpy", "scipy", "polars", "hydra-core")


def check_spares(folder: Path, data: str | None) -> None:
    """Refuse a folder in which a run, or a job of a sweep, could overwrite the user's data."""
    if data is None:
        return
    given = Path(data).expanduser()
    for path in (given.resolve(), given.parent.resolve() / given.name):
        ours = path.name.lower() in USUAL_NAMES or path.parent.name in FOLDERS
        if ours and path.is_relative_to(folder.resolve()):
            raise InputError(f"The results in {folder} could replace {data}. Rename or move that file.")


def write(folder: Path, results: Results, digest: str | None) -> None:
    """Write the tables, posterior and report. The digest is written last: it marks a finished folder."""
    from stsjax.report.run import write_run_report

    start, others = time.perf_counter(), extras(folder)
    tables = {"summary": results.summary, "metrics": results.metrics, "diagnostics": results.diagnostics}
    for name, table in (tables | {f"tables/{name}": table for name, table in results.tables.items()}).items():
        save(folder, f"{name}.csv", as_csv(table))
    trees = {"posterior": results.posterior} | {
        f"posteriors/{name}": each for name, each in results.posteriors.items()
    }
    for name, tree in trees.items():
        # The file is built in memory, since HDF5 crashes the process if the disk fills up while it writes.
        if tree is not None:
            save(folder, f"{name}.nc", tree.to_netcdf(engine="h5netcdf"))
    versions = {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
    about: dict[str, Any] = {"format": FORMAT, "versions": versions} | results.provenance
    if results.predictions is not None:
        save(folder, PREDICTIONS, _parquet(results.predictions))
        about["predictions"] = PREDICTIONS
    save(folder, PROVENANCE, json.dumps(about, indent=2).encode())
    write_run_report(folder)
    seconds = about.get("seconds", {}) | {"report": round(time.perf_counter() - start, 3)}
    about |= {"seconds": seconds, "files": sorted(extras(folder) - others), "digest": digest}
    save(folder, PROVENANCE, json.dumps(about, indent=2).encode())


def _parquet(table: pl.DataFrame) -> bytes:
    """Serialise the table in memory, so that a full disk raises the system's own error when it is saved."""
    table.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def digest(folder: Path) -> str | None:
    """Return the digest of the experiment in the folder, or None if its results are incomplete."""
    about = provenance(folder)
    return about.get("digest") if all((folder / name).is_file() for name in main_files(about)) else None
