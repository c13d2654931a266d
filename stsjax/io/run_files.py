"""Writing and removing the files of a run's folder, and leaving a person's files in it alone.

The folder holds its own record of what stsjax wrote, since it may be written on a cluster and read elsewhere.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stsjax.files import atomic
from stsjax.io.write import changed_output, digest_of

RECORD = ".written.json"  # by each file's name, the digests of the contents that stsjax gave it
PROVENANCE, ERROR, JOBS, PREDICTIONS = "provenance.json", "error.txt", "sweep.json", "predictions.parquet"
FILES = (PROVENANCE, "summary.csv", "metrics.csv", "diagnostics.csv", "posterior.nc", "report.html")
REPORTED_TABLES = tuple(f"tables/{name}.csv" for name in ("splits", "differences", "paper"))
USUAL_NAMES = (*FILES, PREDICTIONS, ERROR, JOBS, *REPORTED_TABLES)


def save(folder: Path, name: str, content: bytes, *, force: bool = False) -> None:
    """Write one file of the folder. It replaces a person's file only with `force`."""
    record = _record(folder)
    if not force and _is_persons(folder, name, record):
        raise changed_output(folder / name)
    # The earlier content stays on record, in case the process is killed before the file is replaced.
    record[name] = [hashlib.sha256(content).hexdigest(), *_digests_of(folder, [name]).get(name, [])]
    _write_record(folder, record)
    with atomic(folder / name) as draft:
        draft.write_bytes(content)


def check_unchanged(folder: Path, *, force: bool = False) -> None:
    """Refuse a folder in which a run would replace a person's file. With `force`, give such files up."""
    record = _record(folder)
    names = [
        name for name in (*USUAL_NAMES, *extras(folder) & record.keys()) if _is_persons(folder, name, record)
    ]
    if names and not force:
        raise changed_output(folder / names[0])
    if names:
        _write_record(folder, record | _digests_of(folder, names))


def clear(folder: Path) -> None:
    """Remove an earlier run's results or error, so that none can pass for the new run's."""
    record = _record(folder)
    if ours := {*USUAL_NAMES, *extras(folder)} & record.keys() - {JOBS}:
        _write_record(folder, record)  # an earlier release's record goes with its provenance
        for name in ours:
            if not _is_persons(folder, name, record):
                (folder / name).unlink(missing_ok=True)


def provenance(folder: Path) -> dict[str, Any]:
    """The folder's provenance, which is empty if there is none that can be read."""
    return _read_json(folder / PROVENANCE)


def main_files(provenance: dict[str, Any]) -> tuple[str, ...]:
    """The first folders had no predictions, so a file of that name in one of them is the user's."""
    return (*FILES, PREDICTIONS) if provenance.get("predictions") else FILES


def extras(folder: Path) -> set[str]:
    """The names of the folder's further tables and figures, whoever wrote them."""
    return {f"{part}/{path.name}" for part in ("tables", "figures") for path in (folder / part).glob("*")}


def _record(folder: Path) -> dict[str, list[str]]:
    """The folder's record. Releases before 0.3.0 kept none, so the files that they name count as theirs."""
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


def _is_persons(folder: Path, name: str, record: dict[str, list[str]]) -> bool:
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
