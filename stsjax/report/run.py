"""The report on a run."""

import json
from pathlib import Path

from stsjax.errors import notify
from stsjax.inference.diagnostics import ESS_LIMIT, RHAT_LIMIT
from stsjax.io import run_files
from stsjax.io.frames import as_csv
from stsjax.io.write import replacing
from stsjax.report import convergence
from stsjax.report.assumptions import assumption_tables
from stsjax.report.checks import Check, check_tasks
from stsjax.report.domains import average_splits, domain_table
from stsjax.report.folder import Run, read_run
from stsjax.report.glossary import METRICS
from stsjax.report.markup import as_latex, as_markdown
from stsjax.report.names import Names
from stsjax.report.page import render_page
from stsjax.report.results import task_results
from stsjax.report.tables import as_given, cap_note
from stsjax.report.weights import summarise_weights
from stsjax.tasks import TASKS

MAX_CHECKED_JOBS = 8
_CONVERGENCE = "tables/convergence.csv"
_DOMAINS = "tables/domain_means.csv"
_WEIGHTS = "tables/posterior_weights.csv"


def write_run_report(folder: Path, out: Path | None = None, *, force: bool = False) -> Path:
    """Write one self-contained page about the run in `folder`, and return its path.

    Without `out` the page is the folder's `report.html`, and its figures and the tables derived for it are
    saved in `figures/` and `tables/`. With `out` the folder is only read. A file that a person has changed is
    replaced only with `force`.
    """
    run = read_run(folder)
    results = [task_results(run, task) for task in TASKS if task in run.summary["task"]]
    averages = average_splits(run.metrics)
    fits = convergence.tally(run.diagnostics)
    if warning := convergence.warning(fits):
        notify(warning)
    weights = None if run.posterior is None else summarise_weights(run.posterior, _WEIGHTS)
    names, (checks, checks_note) = Names.of(run.provenance), _checks(run)

    provenance = run.provenance
    domains = {result.task: domain_table(averages, result.task, _DOMAINS, names) for result in results}
    extras = [
        as_given(frame, provenance["tables"][name], f"tables/{name}.csv", provenance.get("paper_note"))
        for name, frame in run.extras.items()
    ]
    assumptions = assumption_tables(provenance, names)
    worst = convergence.convergence_table(fits, _CONVERGENCE, names)
    page = render_page(
        "run.html",
        title=provenance["title"],
        notes=provenance.get("notes", []),
        warning=warning,
        results=results,
        domains=domains,
        extras=extras,
        checks=checks,
        checks_note=checks_note,
        assumptions=assumptions,
        weights=weights,
        fits=fits,
        limits=(RHAT_LIMIT, ESS_LIMIT),
        convergence=worst,
        rules=[metric for name, metric in METRICS.items() if name in run.summary["metric"]],
        provenance=provenance,
        config=json.dumps(provenance.get("config"), indent=2, ensure_ascii=False),
    )
    if out is not None:
        with replacing(out, force=force) as draft:
            draft.write_bytes(page)
        return out
    tables = {_CONVERGENCE: fits, _DOMAINS: averages} | ({_WEIGHTS: weights.frame} if weights else {})
    files = {name: as_csv(frame) for name, frame in tables.items()}
    shown = [exhibit.table for result in results for exhibit in (*result.main, *result.lesser)]
    for table in filter(
        None, [*shown, *domains.values(), *extras, *assumptions, weights.table if weights else None, worst]
    ):
        files[f"tables/{table.name}.md"] = as_markdown(table).encode(errors="replace")
        files[f"tables/{table.name}.tex"] = as_latex(table).encode(errors="replace")
    curves = [picture for result in results for exhibit in result.main for picture in exhibit.pictures]
    curves += [plot.picture for check in checks for plot in check.plots]
    for picture in curves + (weights.pictures if weights else []):
        files |= {
            f"figures/{picture.file_stem}.svg": picture.svg,
            f"figures/{picture.file_stem}.pdf": picture.pdf(),
        }
    for name, content in (files | {"report.html": page}).items():
        run_files.save(folder, name, content, force=force)
    return folder / "report.html"


def _checks(run: Run) -> tuple[list[Check], str]:
    """Return the predictive checks of a run's fit or of each job's, and a note if some jobs are left out."""
    if run.predictions is None:
        return [], ""
    if "jobs" not in run.provenance:
        return check_tasks(run.predictions), ""
    jobs = run.predictions.partition_by("model")
    checks = [
        check
        for number, rows in enumerate(jobs[:MAX_CHECKED_JOBS])
        for check in check_tasks(rows, rows["model"][0], f"{number}-")
    ]
    return checks, cap_note(len(jobs), MAX_CHECKED_JOBS, "jobs")
