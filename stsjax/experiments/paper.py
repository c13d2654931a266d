"""This module holds the figures that the paper published, and builds our versions of its Tables 2 to 4."""

from collections.abc import Sequence
from importlib import resources

import numpy as np
import polars as pl

from stsjax.experiments.folds import Outcome
from stsjax.experiments.results import Table

TABLE_SIZE = 75  # training pairs a domain, in Tables 3 and 4
# A phrase that tells each pair of Table 4 from the rest of its domain.
TABLE_4_PAIRS = {"2013/SMT": "karaoke parlor", "2012/MSRpar": "Marcel Desailly has been the latest"}


def published(experiment: str) -> pl.DataFrame:
    """Return the paper's figures, in the columns `model, train_size, task, metric, paper, source`."""
    return _numbers().filter(pl.col("domain").is_null(), experiment=experiment).drop("experiment", "domain")


def caveat(experiment: str, missing: Sequence[str]) -> str | None:
    """Return a note on how our experiment differs from the paper's, or None if the paper lacks it."""
    if not experiment.startswith("paper_"):
        return None
    parts = ["The paper's word vectors are not obtainable, so the cosine feature uses others."]
    if experiment == "paper_base" and missing:
        parts.append(f"The paper's STS figure includes licensed sets, absent here: {', '.join(missing)}.")
    elif "2013/SMT" in missing:
        parts.append(
            "The paper's tenth STS domain, 2013 SMT, is licensed and absent here. Its r is about 0.41, so "
            "our mean over nine domains comes out about 0.04 above a mean over ten."
        )
    if experiment == "paper_mtl":
        parts.append("The paper gives its multitask STS results (Figure 6) only as a plot.")
    return " ".join(parts)


def adaptation_tables(outcomes: Sequence[Outcome], by_domain: pl.DataFrame) -> dict[str, Table]:
    pearson = by_domain.filter(metric="pearson")
    at_size = [outcome for outcome in outcomes if outcome.fold.train_size == TABLE_SIZE]
    tables = {}
    if pearson["model"].n_unique() > 1:
        caption = "Table 2: each model's Pearson, averaged over the sizes, as a share of the domain's best"
        tables["ratios"] = Table(caption, _ratios(pearson, outcomes[0].fold.corpus.pairs))
    if at_size:
        caption = f"Table 3: weights and Pearson on the first split with {TABLE_SIZE} pairs a domain"
        tables["split_weights"] = Table(caption, _weights(at_size, pearson))
        if (errors := _errors(at_size)).height:
            caption = (
                "Table 4: each model's error on the paper's example pairs, in the first split that tests them"
            )
            tables["examples"] = Table(caption, errors)
    return tables


def _numbers() -> pl.DataFrame:
    return pl.read_csv((resources.files("stsjax.experiments") / "paper.csv").read_bytes())


def _beside_paper(ours: pl.DataFrame, source: str) -> pl.DataFrame:
    """Pivot rows of `domain, metric, model, value` to two columns a model: ours and the paper's."""
    theirs = _numbers().filter(source=source).select("domain", "metric", "model", "paper")
    both = ours.join(theirs, on=["domain", "metric", "model"], how="left", maintain_order="left")
    papers = both.select("domain", "metric", model="paper's " + pl.col("model"), value="paper")
    return pl.concat([ours.select(papers.columns), papers]).pivot("model", values="value")


def _ratios(pearson: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    value, size = pl.col("value"), pl.col("len")
    means = pearson.group_by("domain", "model", maintain_order=True).agg(value.mean())
    ratios = means.with_columns(value / value.max().over("domain"))
    sized = ratios.join(pairs.group_by("domain").len(), on="domain", maintain_order="left")
    mean = value.dot(size) / size.sum()
    overall = sized.group_by("model", maintain_order=True).agg(
        mean=mean, sd=(((value - mean) ** 2).dot(size) / size.sum()).sqrt()
    )
    rows = pl.concat([ratios, overall.unpivot(index="model", variable_name="domain")], how="diagonal")
    return _beside_paper(rows.with_columns(metric=pl.lit("ratio")), "Table 2").drop("metric")


def _weights(outcomes: Sequence[Outcome], pearson: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for fold, nodes in ((each.fold, each.nodes) for each in outcomes):
        if fold.split == 0 and nodes is not None:
            weights = dict(nodes.select("domain", "weights").iter_rows())
            for domain, r in pearson.filter(**fold.cell).select("domain", "value").iter_rows():
                own = weights[domain if domain in weights else ""]
                values = dict(zip(fold.corpus.dataset.columns.columns, own[1:], strict=True)) | {"pearson": r}
                rows += [(domain, metric, fold.model, value) for metric, value in values.items()]
    return _beside_paper(pl.DataFrame(rows, ["domain", "metric", "model", "value"], orient="row"), "Table 3")


def _errors(outcomes: Sequence[Outcome]) -> pl.DataFrame:
    corpus, errors, texts = outcomes[0].fold.corpus, {}, []
    for domain, phrase in TABLE_4_PAIRS.items():
        for row in corpus.where((pl.col("text_a") + pl.col("text_b")).str.contains(phrase), domain=domain)[
            :1
        ]:
            texts.append(
                corpus.pairs[int(row)].select("domain", "text_a", "text_b", gold=pl.col("label") / 5)
            )
            for outcome in reversed(outcomes):
                for at in np.flatnonzero(outcome.fold.test == row):
                    scored = outcome.scored().row(int(at), named=True)
                    errors[domain, outcome.fold.model] = abs(scored["prediction"] - scored["label"])
    if not errors:
        return pl.DataFrame()
    rows = [(domain, "error", model, error) for (domain, model), error in reversed(errors.items())]
    table = _beside_paper(pl.DataFrame(rows, ["domain", "metric", "model", "value"], orient="row"), "Table 4")
    return pl.concat(texts).join(table.drop("metric"), on="domain", maintain_order="left")
