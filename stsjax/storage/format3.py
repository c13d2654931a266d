"""This module converts between a fit and its document in format 3.

The keys are spelled out here, or are the documented keywords of `Scorer` and `Prior`. So the classes behind
them can change freely. A document holds the labelled rows, every number of the prior, the choices that the
labels led to, and the draws. The model is built again from those, and no later default can change it.
"""

import math
from dataclasses import fields, replace
from typing import Any

import numpy as np

from stsjax.config import Settings
from stsjax.data.label_range import UNIT, LabelRange
from stsjax.errors import check_choice
from stsjax.features.functions import NamedFunction
from stsjax.fitting.choice import Choice
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Design, TaskDesign
from stsjax.fitting.fit import Fit
from stsjax.fitting.labelled_queries import LabelledQueries
from stsjax.fitting.peers import Peers
from stsjax.fitting.standardizer import Standardizer
from stsjax.fitting.tree_posterior import TreePosterior
from stsjax.inference.diagnostics import Diagnostics
from stsjax.inference.posterior import Posterior
from stsjax.judge.settings import Judge
from stsjax.model.likelihoods import LIKELIHOODS
from stsjax.model.prior import ListPrior, Prior
from stsjax.model.spec import Plate
from stsjax.storage.document import Document, from_column, from_table, to_column, to_table
from stsjax.tasks import TASKS

# These are the keys of the diagnostics, with what a null stands for.
DIAGNOSTICS: Document = {
    "max_rhat": math.nan,
    "min_ess_bulk": math.nan,
    "divergences": None,
    "last_change": None,
}


def document(fit: Fit) -> Document:
    """Return all that a fit holds as plain data. A function or a kernel of the user's is held by name."""
    rows, queries, (low, high, bounded) = fit.labelled, fit.queries, fit.label_range
    return {
        "settings": _from_settings(fit.settings),
        "prior": _from_prior(fit.prior),
        "features": list(fit.fingerprints),
        "label_range": {"low": low, "high": high, "bounded": bounded},
        "label_header": fit.label_header,
        "labelled": {
            "groups": from_table(rows.groups),
            "columns": from_table(rows.columns),
            "label": rows.label,
            "embedding": rows.embedding,
            "key": rows.key,
            "unit": rows.unit,
            "text": rows.text,
            "max_points": rows.max_points,
            "grader": from_column(rows.grader),
            "coverage": rows.coverage,
            "evidence": from_table(rows.evidence),
            "covariates": None if rows.covariates is None else from_table(rows.covariates),
            "row": rows.row,
            "verdict": rows.judged,
            "check": rows.check,
        },
        "peers": {"sums": fit.peers.sums, "keys": fit.peers.keys},
        "queries": None if queries is None else _from_queries(queries),
        "model": fit.model and _from_model(fit.model),
    }


def fit(document: Document) -> Fit:
    """Return the fit that a document holds."""
    rows, queries, scale = document["labelled"], document["queries"], document["label_range"]
    found = Fit(
        settings=_to_settings(document["settings"]),
        prior=_to_prior(document["prior"]),
        fingerprints=document["features"],
        label_range=LabelRange(scale["low"], scale["high"], scale["bounded"]),
        label_header=document["label_header"],
        labelled=Dataset(
            groups=to_table(rows["groups"]),
            columns=to_table(rows["columns"]),
            label=rows["label"],
            embedding=rows["embedding"],
            key=rows["key"],
            unit=rows["unit"],
            text=rows["text"],
            max_points=rows["max_points"],
            grader=to_column(rows["grader"]),
            coverage=rows["coverage"],
            evidence=to_table(rows["evidence"]),
            covariates=to_table(rows["covariates"]) if rows.get("covariates") else None,
            row=rows.get("row"),
            judged=rows.get("verdict"),
            check=rows.get("check", np.empty(0)),
        ),
        peers=Peers(document["peers"]["sums"], document["peers"]["keys"]),
        queries=queries and _to_queries(queries),
    )
    return replace(found, model=document["model"] and _to_model(document["model"], found))


def _from_settings(settings: Settings) -> Document:
    found = settings.keywords() | {"sampler": settings.sampler_value.name, "model": settings.model_name}
    # The address is left out, so that a model from someone else cannot say where your texts and your key go.
    found["judge"] = settings.judge and {
        "model": settings.judge.model,
        "probabilities": settings.judge.probabilities,
    }
    if not isinstance(settings.features, str | None):
        values = settings.feature_values
        found["features"] = [each if isinstance(each, str) else {"function": each.name} for each in values]
    return found | {
        "prior": settings.prior if isinstance(settings.prior, str) else _from_prior(settings.prior)
    }


def _to_settings(stored: Document) -> Settings:
    prior, features = stored["prior"], stored["features"]
    if not isinstance(features, str | None):
        features = [each if isinstance(each, str) else NamedFunction(each["function"]) for each in features]
    judge = stored.get("judge") and Judge(
        stored["judge"]["model"], probabilities=stored["judge"]["probabilities"]
    )
    return Settings(
        **stored
        | {
            "features": features,
            "judge": judge,
            "prior": prior if isinstance(prior, str) else _to_prior(prior),
        }
    )


def _from_prior(prior: Prior) -> Document:
    return {field.name: getattr(prior, field.name) for field in fields(prior)} | {
        "lists": prior.lists._asdict()
    }


def _to_prior(stored: Document) -> Prior:
    numbers: Document = stored | {"lists": ListPrior(**stored["lists"])}
    return Prior(**numbers)


def _from_queries(queries: LabelledQueries) -> Document:
    tables = {"labels": queries.labels, "pairs": queries.pairs, "held_out": queries.held_out}
    return {name: from_table(table) for name, table in tables.items()} | {"vectors": queries.vectors}


def _to_queries(stored: Document) -> LabelledQueries:
    labels, pairs, held_out = (to_table(stored[name]) for name in ("labels", "pairs", "held_out"))
    return LabelledQueries(labels, stored["vectors"], pairs, held_out)


def _from_model(model: TreePosterior) -> Document:
    (name, step, reason), posterior = model.design.choice, model.posterior
    diagnostics = (None if each != each else each for each in posterior.diagnostics)  # JSON has no NaN.
    tasks = {
        task: {
            "likelihood": own.likelihood.name,
            "step": own.step,
            "extrapolation": own.extrapolation,
            "centre": own.standardizer.centre,
            "width": own.standardizer.width,
            "pretrained": own.pretrained,
        }
        for task, own in model.design.tasks.items()
    }
    return {
        "choice": {"likelihood": name, "step": step, "reason": reason},
        "tasks": tasks,
        "draws": posterior.draws,
        "means": posterior.means,
        "diverging": posterior.stats.get("diverging"),
        "sample_stats": {name: each for name, each in posterior.stats.items() if name != "diverging"},
        "own": _from_own(model) if posterior.own_sites else None,
        "diagnostics": dict(zip(DIAGNOSTICS, diagnostics, strict=True)),
    }


def _to_model(stored: Document, fit: Fit) -> TreePosterior:
    def task_design(task: str, own: Document) -> TaskDesign:
        check_choice("likelihood", own["likelihood"], LIKELIHOODS)
        label_range = UNIT if TASKS[task].ranked else fit.label_range
        parts = (
            Standardizer(own["centre"], own["width"]),
            own["pretrained"],
            own["step"],
            own["extrapolation"],
        )
        return TaskDesign(LIKELIHOODS[own["likelihood"]](), label_range, *parts)

    choice = Choice(*_values(stored["choice"], "likelihood", "step", "reason"))
    tasks = {task: task_design(task, own) for task, own in stored["tasks"].items()}
    design = Design.of(fit.labelled, fit.resolved, fit.peers, choice, tasks)
    diagnostics = Diagnostics(
        *(
            usual if (value := stored["diagnostics"].get(key)) is None else value
            for key, usual in DIAGNOSTICS.items()
        )
    )
    stats = {} if stored["diverging"] is None else {"diverging": stored["diverging"]}
    own, sites = stored.get("own"), None
    if own:
        sites = {
            site["name"]: tuple(Plate(axis["name"], tuple(axis["labels"])) for axis in site["axes"])
            for site in own["sites"]
        }
    draws = {name: stored["draws"][name] for name in sites or design.spec.sites}
    stats |= stored.get("sample_stats", {})
    posterior = Posterior(design.spec, draws, stored["means"], diagnostics, stats, own_sites=sites)
    if not own:
        return TreePosterior(design, posterior)
    from stsjax.fitting.own_model import OwnPosterior  # This imports NumPyro.

    return OwnPosterior(design, posterior, own["log_densities"])


def _from_own(model: Any) -> Document:
    sites = [
        {"name": name, "axes": [{"name": axis.name, "labels": axis.labels} for axis in axes]}
        for name, axes in model.posterior.sites.items()
    ]
    return {"sites": sites, "log_densities": model.log_densities}


def _values(stored: Document, *keys: str) -> list[Any]:
    return [stored[key] for key in keys]
