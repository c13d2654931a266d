"""This module defines `load_run`, which opens the folder of a run or a sweep."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from stsjax.arguments import Location, checked
from stsjax.errors import InputError
from stsjax.io import run_files
from stsjax.io.frames import read_frame

# These columns hold names, even where all of them look like numbers.
NAMES = ("model", "rival", "task", "domain", "metric", "part", "node", "feature", "test_rows", "test_groups")


@dataclass(frozen=True)
class Run:
    """A run or a sweep, whose files are read when they are first asked for.

    Attributes:
        folder: The folder.
        provenance: The content of its `provenance.json`.
    """

    folder: Path
    provenance: dict[str, Any]

    @cached_property
    def summary(self) -> pl.DataFrame:
        """Each metric's mean and standard deviation over the splits."""
        return _table(self.folder / "summary.csv")

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """Each metric in each split and domain."""
        return _table(self.folder / "metrics.csv")

    @cached_property
    def diagnostics(self) -> pl.DataFrame:
        """The convergence diagnostics of each fit."""
        return _table(self.folder / "diagnostics.csv")

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        """All the tables by name, such as `summary`, `splits` and `differences`."""
        main = {name: getattr(self, name) for name in ("summary", "metrics", "diagnostics")}
        return main | {path.stem: _table(path) for path in sorted((self.folder / "tables").glob("*.csv"))}

    @cached_property
    def predictions(self) -> pl.DataFrame | None:
        """The predictions of the test rows by the fit in `posterior`, or by that of each job."""
        from stsjax.report.folder import read_predictions  # This imports xarray.

        return read_predictions(self.folder, self.provenance)

    @cached_property
    def jobs(self) -> dict[str, "Run"]:
        """The finished jobs of a sweep, each under the name that its first model has in the tables."""
        runs = [
            (job["name"], load_run(self.folder / job["folder"])) for job in self.provenance.get("jobs", [])
        ]
        found: dict[str, Run] = {}
        for job, run in runs:
            name = f"{run.summary['model'][0]} {job}".strip()
            found[f"{name} {run.folder.name}" if name in found else name] = run
        return found

    @cached_property
    def posterior(self) -> Any:
        """The draws of the run's representative fit, for the installed ArviZ."""
        if self.jobs:
            raise InputError(
                f"A sweep has a posterior for each job. Take one from `posteriors`: {list(self.jobs)}."
            )
        return _draws(self.folder / "posterior.nc")

    @cached_property
    def posteriors(self) -> dict[str, Any]:
        """The posterior of each job of a sweep, or of each fit that a run has kept, by name."""
        if self.jobs:
            return {name: job.posterior for name, job in self.jobs.items()}
        files = self.provenance.get("posteriors") or {self.summary["model"][0]: "posterior.nc"}
        return {name: _draws(self.folder / file) for name, file in files.items()}


def load_run(folder: Location) -> Run:
    """Open the folder that `stsjax run` wrote, for one run or for a sweep. Nothing in it is changed."""
    path = Path(checked("folder", folder, Location)).expanduser()
    if not path.is_dir():
        raise InputError(f"There is no folder {path}. `stsjax run` prints the folder that it writes.")
    provenance = run_files.provenance(path)
    if not (provenance and (path / "summary.csv").is_file()):
        if (path / run_files.JOBS).is_file():
            raise InputError(f"The jobs in {path} have not been gathered. Run `stsjax report {path}` first.")
        raise InputError(f"{path} is not a finished run. `stsjax run` makes one.")
    return Run(path, provenance)


def _table(path: Path) -> pl.DataFrame:
    """Read a table, with each column that holds only numbers as integers or floats."""

    def typed(column: pl.Series) -> pl.Series:
        kinds = () if column.name in NAMES else (pl.Int64, pl.Float64)
        casts = (column.cast(kind, strict=False) for kind in kinds)
        return next((each for each in casts if each.null_count() == column.null_count()), column)

    return pl.DataFrame(list(map(typed, read_frame(path))))


def _draws(path: Path) -> Any:
    import xarray

    from stsjax.inference.groups import for_arviz

    try:
        return for_arviz(xarray.load_datatree(path, engine="h5netcdf"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read. Repeat the run to write it again.") from error
