"""The report on a run."""

import json
from pathlib import Path

from stsjax.files import atomic
from stsjax.inference.diagnostics import ESS_LIMIT, RHAT_LIMIT
from stsjax.io.frames import write_frame
from stsjax.report import convergence
from stsjax.report.domains import average_splits, domain_table
from stsjax.report.folder import read_run
from stsjax.report.glossary import METRICS
from stsjax.report.page import write_page
from stsjax.report.results import task_results
from stsjax.report.tables import as_given
from stsjax.report.weights import summarise_weights
from stsjax.tasks import TASKS

_CONVERGENCE = "tables/convergence.csv"
_DOMAINS = "tables/domain_means.csv"
_WEIGHTS = "tables/posterior_weights.csv"


def write_run_report(folder: Path, out: Path | None = None) -> Path:
    """Write one self-contained page about the run in `folder`, and return its path.

    Without `out` the page is the folder's `report.html`, and its figures and the tables derived for it are
    saved in `figures/` and `tables/`. With `out` the folder is only read.
    """
    run = read_run(folder)
    results = [task_results(run, task) for task in TASKS if task in run.summary["task"]]
    averages = average_splits(run.metrics)
    fits = convergence.tally(run.diagnostics)
    weights = None if run.posterior is None else summarise_weights(run.posterior, _WEIGHTS)

    if out is None:
        tables = {_CONVERGENCE: fits, _DOMAINS: averages} | ({_WEIGHTS: weights.frame} if weights else {})
        for name, frame in tables.items():
            write_frame(frame, folder / name)
        curves = [exhibit.picture for result in results for exhibit in result.main if exhibit.picture]
        for picture in curves + (weights.pictures if weights else []):
            with atomic(folder / "figures" / picture.file_name) as draft:
                draft.write_bytes(picture.svg)

    provenance = run.provenance
    return write_page(
        "run.html",
        out or folder / "report.html",
        title=provenance["title"],
        notes=provenance.get("notes", []),
        warning=convergence.warning(fits),
        results=results,
        domains={result.task: domain_table(averages, result.task, _DOMAINS) for result in results},
        extras=[
            as_given(frame, provenance["tables"][name], f"tables/{name}.csv", provenance.get("paper_note"))
            for name, frame in run.extras.items()
        ],
        weights=weights,
        fits=fits,
        limits=(RHAT_LIMIT, ESS_LIMIT),
        convergence=convergence.convergence_table(fits, _CONVERGENCE),
        rules=[metric for name, metric in METRICS.items() if name in run.summary["metric"]],
        provenance=provenance,
        config=json.dumps(provenance.get("config"), indent=2, ensure_ascii=False),
    )
