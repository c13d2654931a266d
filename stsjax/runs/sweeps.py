"""This module lists the jobs of a sweep in its folder, and gathers their results into one run."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from stsjax.errors import Incompatible, InputError, notify
from stsjax.evaluation.compare import TEST_ROWS, incomparable, paired_differences
from stsjax.experiments.settings import RunSettings
from stsjax.io import run_files
from stsjax.io.frames import read_frame
from stsjax.io.run_files import ERROR, JOBS
from stsjax.report.names import with_job
from stsjax.runs import folder as run_folder

SPLITS = "tables/splits.csv"


class Tally(NamedTuple):
    jobs: int
    finished: dict[Path, list[str]]  # each job's folder, and the overrides that tell it from the others
    errors: dict[Path, str]
    skipped: list[str]  # why each job that cannot run was left out. They do not count as jobs.

    @property
    def missing(self) -> int:
        return self.jobs - len(self.finished)

    def __str__(self) -> str:
        detail = f" Missing: {self.missing}, of which {len(self.errors)} failed." if self.missing else ""
        return f"{len(self.finished)} of {self.jobs} jobs have finished.{detail}"


def prepare(
    folder: Path,
    settings: Sequence[RunSettings],
    overrides: Sequence[Sequence[str]],
    elsewhere: Collection[str],
) -> list[dict[str, Any]]:
    """Compute every job's features once, so that the jobs need no network, and list the jobs.

    A job whose device is `elsewhere` computes its own features there, and only their downloads are made here.
    Each entry of the list has a `digest`, which is None if the job will fail, or says why it is `skipped`.
    """
    from stsjax.experiments.experiment import Experiment

    jobs: list[dict[str, Any]] = []
    errors, prepared = [], set()
    for job, own in zip(settings, overrides, strict=True):
        varied = [each for each in own if not all(each in other for other in overrides)]
        jobs.append({"overrides": varied, "digest": None})
        try:
            experiment = Experiment(job)
            is_remote = job.device in elsewhere
            if (
                needs := repr((job.experiment, job.data, job.features, job.prior.name, is_remote))
            ) not in prepared:
                (experiment.download if is_remote else experiment.prepare)()
                prepared.add(needs)
            jobs[-1]["digest"] = experiment.digest
        except InputError as error:  # the job will meet it again, and record it
            errors.append(error)
            if isinstance(error, Incompatible):
                jobs[-1]["skipped"] = str(error)
    are_alike = len(set(map(str, errors))) == 1 or all("skipped" in job for job in jobs)
    if len(errors) == len(jobs) and are_alike:
        raise errors[0]
    run_files.clear(folder)
    for error_file in list(folder.rglob(ERROR)):
        if (error_file.parent / ".hydra").is_dir() and not run_folder.digest(error_file.parent):
            run_files.clear(error_file.parent)
    run_files.save(folder, JOBS, json.dumps({"format": run_folder.FORMAT, "jobs": jobs}, indent=2).encode())
    return jobs


def tally(folder: Path) -> Tally:
    """Count the sweep's jobs. A job has finished if some folder holds results with its digest."""
    try:
        listed = json.loads((folder / JOBS).read_bytes())["jobs"]
        jobs = [(job["digest"], job["overrides"]) for job in listed if "skipped" not in job]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder / JOBS} is damaged. Repeat the sweep's command to write it again."
        ) from error
    folders = sorted(path.parent for path in folder.rglob(".hydra"))
    by_digest = {run_folder.digest(path): path for path in folders}
    finished = [(by_digest[digest], varied) for digest, varied in jobs if digest and digest in by_digest]
    failed = [path for path in folders if (path / ERROR).is_file()]
    return Tally(
        len({digest or number for number, (digest, _) in enumerate(jobs)}),
        dict(finished),
        {path: (path / ERROR).read_text(encoding="utf-8").strip().rpartition("\n")[2] for path in failed},
        [f"Skipped {' '.join(job['overrides'])}: {job['skipped']}" for job in listed if "skipped" in job],
    )


def job_name(varied: Sequence[str]) -> str:
    """Return the name by which a sweep's tables know a job. Its model has a column of its own."""
    return " ".join(each for each in varied if not each.startswith("model="))


def gather(folder: Path) -> Tally:
    """Write the finished jobs' tables and page into the sweep's own folder."""
    from stsjax.experiments.results import CELL, Results

    count = tally(folder)
    for path, error in count.errors.items():
        notify(f"{path} failed: {error}")
    if not count.finished:
        return count

    def joined(name: str) -> pl.DataFrame:
        parts = [
            _with_job_names(_read(path, name), varied)
            for path, varied in count.finished.items()
            if (path / name).is_file()
        ]
        return pl.concat(parts, how="diagonal").unique(maintain_order=True) if parts else pl.DataFrame()

    splits = joined(SPLITS).cast(pl.Schema(CELL | {"value": pl.Float64()}))
    tables = {"splits": splits, "paper": joined("tables/paper.csv")}
    swept = splits.select("model", *(key for key in splits.columns if key in _swept(count))).unique("model")
    differences = paired_differences(splits, splits["model"][0])
    tables["differences"] = differences.join(
        swept, left_on="rival", right_on="model", how="left", maintain_order="left"
    )
    each = [run_files.provenance(path) for path in count.finished]
    jobs = [
        (path, job_name(varied), job)
        for (path, varied), job in zip(count.finished.items(), each, strict=True)
    ]
    provenance = {
        "title": f"Sweep: {each[0]['title']}",
        "notes": [
            str(count),
            *count.skipped,
            *_why_not_compared(splits),
            *dict.fromkeys(note for job in each for note in job["notes"]),
        ],
        "paper_note": " ".join(dict.fromkeys(job["paper_note"] for job in each if job["paper_note"])) or None,
        "jobs": [
            {"name": varied, "folder": path.relative_to(folder).as_posix(), "prior": job.get("prior")}
            for path, varied, job in jobs
        ],
        "likelihoods": [
            used | {"model": with_job(used["model"], varied)}
            for _, varied, job in jobs
            for used in job.get("likelihoods", [])
        ],
    }
    main = [joined(f"{name}.csv") for name in ("summary", "metrics", "diagnostics")]
    filled = {name: table for name, table in tables.items() if table.height}
    predictions = _joined_predictions(count)
    run_files.clear(folder)
    run_folder.write(folder, Results(main[0], main[1], main[2], filled, None, provenance, predictions), None)
    return count


def _read(job: Path, name: str) -> pl.DataFrame:
    from stsjax.experiments.results import with_assumed_tests

    table = read_frame(job / name)
    if name == SPLITS and TEST_ROWS not in table.columns:
        return with_assumed_tests(table, run_files.provenance(job))
    return table


def _why_not_compared(splits: pl.DataFrame) -> list[str]:
    """Return notes that say which models cannot be compared with the first one, and why."""
    reference, notes = splits["model"][0], []
    for (same_rows,), own in incomparable(splits, reference).group_by("same_rows", maintain_order=True):
        rivals = ", ".join(map(repr, own["rival"].unique(maintain_order=True)))
        reason = (
            "their metrics average over other groups of the test rows. The groups follow data.group_by, "
            "which defaults to data.levels. Set it alike in all jobs."
            if same_rows
            else "they were tested on other rows. The splits follow the data, the seed and "
            "data.group_by, which defaults to data.levels. Set it alike in all jobs."
        )
        notes.append(f"{reference!r} cannot be compared with {rivals}, so no difference is given: {reason}")
    return notes


def _joined_predictions(count: Tally) -> pl.DataFrame | None:
    from stsjax.report.folder import read_predictions

    by_model = {}  # two jobs may share their first model, as those of model=all,adaptive do
    for path, varied in count.finished.items():
        if (rows := read_predictions(path, run_files.provenance(path))) is not None:
            by_model[rows["model"][0], job_name(varied)] = _with_job_names(rows, varied)
    return pl.concat(by_model.values(), how="diagonal_relaxed") if by_model else None


def _with_job_names(table: pl.DataFrame, varied: Sequence[str]) -> pl.DataFrame:
    """Add the job's name to each model's, and a column for each swept key."""
    names = {model: with_job(model, job_name(varied)) for model in table["model"].unique()}
    values = {key: pl.lit(value) for key, value in _values(varied).items()}
    return table.with_columns(pl.col("model").replace(names), **values)


def _values(varied: Sequence[str]) -> dict[str, str]:
    parts = (override.lstrip("+~").partition("=") for override in varied)
    return {key: value for key, _, value in parts if key != "model"}


def _swept(count: Tally) -> set[str]:
    return {key for varied in count.finished.values() for key in _values(varied)}
