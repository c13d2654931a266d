"""This module writes and removes the files of a run's folder, without touching files that a user changed.

The record of what stsjax wrote is kept in the folder, which may be written on a cluster and read elsewhere.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stsjax.files import atomic
from stsjax.io.write import changed_output, digest_of

RECORD = ".written.json"  # This file maps each file name to the digests of the contents that stsjax wrote.
PROVENANCE, ERROR, JOBS, PREDICTIONS = "provenance.json", "error.txt", "sweep.json", "predictions.parquet"
FILES = (PROVENANCE, "summary.csv", "metrics.csv", "diagnostics.csv", "posterior.nc", "report.html")
REPORTED_TABLES = tuple(f"tables/{name}.csv" for name in ("splits", "differences", "paper"))
FOLDERS = ("tables", "figures", "posteriors")
USUAL_NAMES = (*FILES, PREDICTIONS, ERROR, JOBS, *REPORTED_TABLES)


def save(folder: Path, name: str, content: bytes, *, force: bool = False) -> None:
    """Write one file in the folder. A file that the user changed or added is replaced only with `force`."""
    record = _record(folder)
    if not force and _is_users_file(folder, name, record):
        raise changed_output(folder / name)
    # The current file's digest stays in the record, in case the process is killed before it is replaced.
    record[name] = [hashlib.sha256(content).hexdigest(), *_digests_of(folder, [name]).get(name, [])]
    _write_record(folder, record)
    with atomic(folder / name) as draft:
        draft.write_bytes(content)


def check_unchanged(folder: Path, *, force: bool = False) -> None:
    """Raise an InputError if a run would replace a file that the user changed or added.

    With `force`, record such files as stsjax's own instead, so that they can be replaced.
    """
    record = _record(folder)
    names = [
        name
        for name in (*USUAL_NAMES, *extras(folder) & record.keys())
        if _is_users_file(folder, name, record)
    ]
    if names and not force:
        raise changed_output(folder / names[0])
    if names:
        _write_record(folder, record | _digests_of(folder, names))


def clear(folder: Path) -> None:
    """Remove a previous run's results and error file, so that they are not mistaken for the new run's."""
    record = _record(folder)
    if ours := {*USUAL_NAMES, *extras(folder)} & record.keys() - {JOBS}:
        # A record that was inferred from the provenance must be saved before that file is removed.
        _write_record(folder, record)
        for name in ours:
            if not _is_users_file(folder, name, record):
                (folder / name).unlink(missing_ok=True)


def provenance(folder: Path) -> dict[str, Any]:
    """Return the content of the folder's provenance.json, or {} if it is missing or unreadable."""
    return _read_json(folder / PROVENANCE)


def main_files(provenance: dict[str, Any]) -> tuple[str, ...]:
    """Return the names of the files that a finished run has.

    The predictions file is included only if the provenance mentions it. Otherwise such a file is the user's.
    """
    return (*FILES, PREDICTIONS) if provenance.get("predictions") else FILES


def extras(folder: Path) -> set[str]:
    """Return the names of the files in the run's `FOLDERS`, whoever wrote them."""
    return {f"{part}/{path.name}" for part in FOLDERS for path in (folder / part).glob("*")}


def _record(folder: Path) -> dict[str, list[str]]:
    """Return the digests of the files that stsjax wrote in the folder, by file name.

    If the folder has no record file, the standard files of its run or sweep are assumed to be unchanged.
    """
    if (folder / RECORD).exists():
        return _read_json(folder / RECORD)
    about, names = provenance(folder), []
    if "format" in about:
        names += [*main_files(about), *REPORTED_TABLES, *about.get("files", [])]
    if "format" in _read_json(folder / JOBS):
        names.append(JOBS)
    if (folder / ".hydra").is_dir():
        names.append(ERROR)
    return _digests_of(folder, names)


def _is_users_file(folder: Path, name: str, record: dict[str, list[str]]) -> bool:
    digest = digest_of(folder / name)
    return digest is not None and digest not in record.get(name, [])


def _digests_of(folder: Path, names: Iterable[str]) -> dict[str, list[str]]:
    return {name: [digest] for name in names if (digest := digest_of(folder / name))}


def _write_record(folder: Path, record: dict[str, list[str]]) -> None:
    with atomic(folder / RECORD) as draft:
        draft.write_text(json.dumps(record), encoding="utf-8")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
