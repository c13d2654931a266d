"""Write a run's folder, and show it in the terminal. docs/formats.md describes its files."""

import io
import json
import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from stsjax.cli import terminal
from stsjax.errors import InputError
from stsjax.experiments.results import Results
from stsjax.io.frames import as_csv
from stsjax.io.run_files import PREDICTIONS, PROVENANCE, USUAL_NAMES, extras, main_files, provenance, save
from stsjax.report.names import Names
from stsjax.tasks import TASKS

FORMAT = 1
PACKAGES = ("stsjax", "jax", "jaxlib", "numpyro", "numpy", "scipy", "polars", "hydra-core")


def check_spares(folder: Path, data: str | None) -> None:
    """Refuse a folder in which a run, or a job of a sweep, could write over the user's data."""
    if data is None:
        return
    given = Path(data).expanduser()
    for path in (given.resolve(), given.parent.resolve() / given.name):
        ours = path.name.lower() in USUAL_NAMES or path.parent.name in ("tables", "figures")
        if ours and path.is_relative_to(folder.resolve()):
            raise InputError(f"The results in {folder} could replace {data}. Rename or move that file.")


def write(folder: Path, results: Results, digest: str | None) -> None:
    """Write the tables, posterior and report. The digest is written last: it marks a finished folder."""
    from stsjax.report.run import write_run_report

    start, others = time.perf_counter(), extras(folder)
    tables = {"summary": results.summary, "metrics": results.metrics, "diagnostics": results.diagnostics}
    for name, table in (tables | {f"tables/{name}": table for name, table in results.tables.items()}).items():
        save(folder, f"{name}.csv", as_csv(table))
    if results.posterior is not None:
        # Made in memory, since HDF5 crashes the process if the disk fills up while it writes.
        save(folder, "posterior.nc", results.posterior.to_netcdf(engine="h5netcdf"))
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
    """Made in memory, so that a full disk shows as the system's own error."""
    table.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def digest(folder: Path) -> str | None:
    """The digest of the experiment whose results the folder holds, if they are all there."""
    about = provenance(folder)
    return about.get("digest") if all((folder / name).is_file() for name in main_files(about)) else None


def show(folder: Path) -> None:
    """Print the main metrics, with the paper's beside them, and say whether the fits converged."""
    from stsjax.report import convergence
    from stsjax.report.folder import read_run

    run = read_run(folder)
    names, cell = Names.of(run.provenance), ["task", "metric", "train_size", "model"]
    rows = run.summary.join(run.paper, on=cell, how="left", nulls_equal=True, maintain_order="left")
    published = run.paper.select("task", "metric").unique(maintain_order=True).rows()
    others = [task for task in TASKS.values() if task.name not in run.paper["task"]]
    for task, metric in [*published, *((each.name, metric) for each in others for metric in each.metrics)]:
        print(_table(rows.filter(task=task, metric=metric), f"{task.upper()} {metric}", names), end="")
    captions = run.provenance.get("tables", {})
    for note in filter(
        None, [run.provenance.get("paper_note"), captions.get("apart"), *run.provenance["notes"]]
    ):
        print(note)
    fits = run.diagnostics
    if warning := convergence.warning(convergence.tally(fits)):
        terminal.say(f"Warning: {warning}")
    elif fits.height:
        largest = fits.select(pl.max("max_rhat")).item()
        which = "The 1 fit" if fits.height == 1 else f"All {fits.height} fits"
        print(f"{which} converged: the largest R-hat is {largest:.4f}.")
    print(f"Report: {folder / 'report.html'}")


def _table(rows: pl.DataFrame, title: str, names: Names) -> str:
    if rows.is_empty():
        return ""
    sizes = rows["train_size"].unique().sort(nulls_last=True).to_list()
    lines = [[f"{title}, by labels a domain", *("all" if size is None else str(size) for size in sizes)]]
    for model, own_names in names.by_model(rows["model"]).items():
        if own_names != [model]:  # in a sweep, its jobs stand below it
            lines.append([f"  {model}"])
        for name in own_names:
            _, job = names.split(name)
            labels = (f"    {job}", "      in the paper") if job else (f"  {model}", "    in the paper")
            for label, column in zip(labels, ("mean", "paper"), strict=True):
                values = dict(rows.filter(model=name).select("train_size", column).drop_nulls(column).rows())
                if values or column == "mean":
                    lines.append(
                        [label, *(f"{values[size]:.4f}" if size in values else "" for size in sizes)]
                    )
    width = max(len(line[0]) for line in lines)
    padded = (f"{label:<{width}}{''.join(f'{cell:>8}' for cell in cells)}" for label, *cells in lines)
    return "".join(f"{line.rstrip()}\n" for line in padded) + "\n"
