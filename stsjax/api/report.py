"""This module defines `write_report`, which does what `stsjax report` does."""

import os
from pathlib import Path
from typing import Any

from stsjax.arguments import Location, NonNegative, Positive, checked
from stsjax.errors import InputError
from stsjax.io import run_files
from stsjax.io.write import check_output, check_unchanged, replacing


def write_report(
    source: Any,
    output: Location | None = None,
    *,
    answers: Any = None,
    step: float | None = None,
    tolerance: float = 0.0,
    title: str | None = None,
    force: bool = False,
) -> Path:
    """Write one self-contained page about a model, a run or a sweep, and return its path.

    A sweep's finished jobs are first gathered into its own folder's tables.

    Args:
        source: A fitted `Scorer`, a model file, or the folder of a run or a sweep.
        output: The page. By default it is `report.html` in the folder, or the model file's name and `.html`.
        answers: Pairs for the model to explain, as a table or a sheet. For a model of a list, it is what
            `read_list` returns, whose entries the page then names and whose labelled queries it measures.
        step: The step between two grades of those answers. By default it is the model's.
        tolerance: A grade counts as wrong if it is off by more than this many points.
        title: The title of a model's page. By default it is the model file's name.
        force: Whether to replace a file that a person has changed.
    """
    step, tolerance = checked("step", step, Positive | None), checked("tolerance", tolerance, NonNegative)
    out = None if output is None else Path(checked("output", output, Location)).expanduser()
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page. Give it a name that ends in .html, not {out}.")
    inputs = list(getattr(answers, "files", ()))
    if isinstance(source, str | os.PathLike):
        if not (source := Path(source).expanduser()).exists():
            raise InputError(f"There is no model file or run folder {source}.")
        if source.is_dir():
            if answers is not None:
                raise InputError(f"Answers go with a model from `stsjax fit`, and {source} is a folder.")
            return _write_run(source, None if out == source / "report.html" else out, force)
        out, title, inputs = out or Path(f"{source}.html"), title or source.name, [*inputs, source]
    if out is None:
        raise InputError(
            "A scorer has no file name of its own. Give the page one, as in output='model.html'."
        )
    _check(out, inputs, force)

    from stsjax.api.model_report import write_page  # This imports JAX, which a run's page does without.

    with replacing(out, force=force) as draft:
        write_page(source, draft, title or "The model", answers, step, tolerance)
    return out


def _write_run(folder: Path, out: Path | None, force: bool) -> Path:
    from stsjax.report.run import write_run_report
    from stsjax.runs import sweeps

    if out is not None:
        _check(out, [], force)
    if (folder / run_files.JOBS).is_file():
        run_files.check_unchanged(folder, force=force)
        if not (count := sweeps.gather(folder)).finished:
            raise InputError(f"{count} Repeat the sweep's command to run them.")
        if out is None:
            return folder / "report.html"
    return write_run_report(folder, out, force=force)


def _check(out: Path, inputs: list[str | Path], force: bool) -> None:
    check_output(out, inputs, table=False)
    if not force:
        check_unchanged(out)
