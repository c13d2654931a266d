"""What the page about a saved model shows, gathered from the model and, if they are given, from answers."""

import argparse
from pathlib import Path

import polars as pl

from stsjax.cli import flags
from stsjax.cli.source import read
from stsjax.data.points import stretch
from stsjax.errors import InputError
from stsjax.features.lookup import explain_words
from stsjax.fitting.fitted import FittedModel
from stsjax.inference.diagnostics import AFTER_DIVERGENCES
from stsjax.inference.groups import to_tree
from stsjax.report.model import MAX_ANSWERS, ExplainedAnswer, ModelView
from stsjax.scoring import storage
from stsjax.scoring.review import NUMBERS
from stsjax.scoring.scorer import Scorer
from stsjax.tasks import having


def view(args: argparse.Namespace) -> ModelView:
    path: Path = args.source
    # With no answers to explain, the model needs no encoder.
    scorer = flags.load_scorer(path, args) if args.input else Scorer.of(storage.read(path))
    if (model := scorer.result_.model) is None:
        raise InputError(f"{path} has learned from no labels, so there is nothing to show. Fit it on some.")
    notes, answers = [], []
    if not model.posterior.diagnostics.converged:
        notes.append("The fit has not converged, so its scores and intervals may be off.")
    if model.posterior.diagnostics.divergences:
        notes.append(AFTER_DIVERGENCES)
    if args.input:
        pairs = read(args, scorer).sheet.pairs.filter(~pl.col("task").is_in(having("ranked")))
        if pairs.is_empty():
            raise InputError("--answers explains grades and similarities, and these rows are for ranking.")
        answers = _explain(scorer, pairs)
        if pairs.height > len(answers):
            notes.append(
                f"The {len(answers)} answers of {pairs.height:,} that most need a look are explained."
            )
    left_out = scorer.result_.held_out
    if (held_out := None if left_out is None else left_out.table()) is not None:
        # Whole grades give many intervals one width. Of those, the least certain label comes first.
        width, deviation = (pl.col("upper") - pl.col("lower")).round(9), pl.col("quantiles").arr.std()
        held_out = held_out.with_columns(priority=pl.struct(width, deviation).rank("dense"))
    return ModelView(
        title=path.name,
        facts=_facts(scorer, model),
        posterior=to_tree(model.posterior),
        notes=notes,
        cross_validation=held_out,
        answers=answers,
    )


def _facts(scorer: Scorer, model: FittedModel) -> dict[str, str]:
    """What a person would ask about a model, in words."""
    result = scorer.result_
    facts = {
        "Task": ", ".join(scorer.tasks_),
        "Labels": f"{len(result.labelled):,}",
        "Scale": "{:g} to {:g}".format(*scorer.label_range_) if len(result.labelled.graded()) else "",
        "Levels": ", ".join(scorer.levels_),
        "Features": ", ".join(scorer.feature_names),
        "Encoder": str(scorer.encoder) if any("encoder" in each for each in result.fingerprints) else "",
        "Model": scorer.model,
        "Likelihood": ", ".join(each.name for each in model.design.spec.likelihoods),
        "Prior": scorer.prior_.name,
        "Sampling": f"{scorer.sampler}, {model.posterior.diagnostics}",
    }
    return {name: fact for name, fact in facts.items() if fact}


def _explain(scorer: Scorer, pairs: pl.DataFrame) -> list[ExplainedAnswer]:
    """Unlabelled answers come first, and among them those marked for review, then the least certain."""
    scale, width = scorer.label_range_, pl.col("upper") - pl.col("lower")
    order = [
        pl.col("label").is_not_null(),
        width == 0,
        pl.col("review") == "",
        -width / stretch(scale),
    ]
    chosen = scorer.predict(pairs).sort(order, maintain_order=True).head(MAX_ANSWERS)
    scored, contributions = scorer.explain(chosen)
    answers = []
    for row, parts in zip(scored.iter_rows(named=True), contributions, strict=True):
        matched, missed = explain_words(row["text_a"], row["text_b"], row["prompt"])
        told = {name: row[name] for name in (*NUMBERS, "prompt", "label", "review")}
        answers.append(
            ExplainedAnswer(
                reference=row["text_a"],
                answer=row["text_b"],
                matched=matched,
                missed=missed,
                parts=parts,
                **told,
            )
        )
    return answers
