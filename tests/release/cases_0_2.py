"""What is asked of release 0.2.0 by `record.py`, and of today's code by the tests.

The release's saved models, run folder and sweep are in `format2`, beside its answers. No rule of that release
fires on the rows here, except in the model `overruled`, so a change of rules leaves the other numbers alone.
"""

import shutil
from functools import partial
from pathlib import Path
from unittest.mock import patch

import polars as pl

import stsjax
from tests.release import inputs
from tests.release.cases import HERE, Case, Model, is_whole_page, output_of, predictions, read_table
from tests.release.inputs import FAQ, POSITION, asr, elsewhere, numbered, stack

FOLDER = HERE / "format2"
STAMP = FOLDER / "environment.json"
# The rows of the example that the release's rules or flags apply to, under `light` or `meaning`.
FLAGGED_ROWS = (8, 26, 46, 58, 84, 92, 104, 125, 132, 137, 144, 148, 154, 158, 162, 167, 169, 171, 174, 177)
FLAGGED_ROWS += (178, 179, 186, 191, 198, 202, 206, 208, 211)
IS_ORDINARY = ~pl.col("id").is_in([f"row{number}" for number in FLAGGED_ROWS])


def sts(start, stop, domains=("news", "captions")):
    return inputs.sts(0, 40, domains).filter(IS_ORDINARY).filter(_between(start, stop, "domain"))


def sas(start, stop, domains=("biology",)):
    """Ordinary answers `start` to `stop` of each question. Those of biology have at least nine."""
    return inputs.sas(0, 12, domains).filter(IS_ORDINARY).filter(_between(start, stop, "prompt"))


def _between(start, stop, within):
    return POSITION.over(within).is_between(start, stop, closed="left")


def by_graders(table):
    """Ann grades every answer. Raj, who is stricter, grades every second one too."""
    strict = table.gather_every(2).with_columns(label=(pl.col("label") - 1).clip(0), grader=pl.lit("Raj"))
    return stack(table.with_columns(grader=pl.lit("Ann")), strict)


def with_key_points(table):
    """Give the first question three key points in place of its reference."""
    is_first = pl.col("prompt").str.contains("photosynthesis")
    points = ("It uses light energy", "It takes in carbon dioxide and water", "It makes glucose and oxygen")
    key = {f"Key point {n}": pl.when(is_first).then(pl.lit(text)) for n, text in enumerate(points, 1)}
    return table.with_columns(text_a=pl.when(~is_first).then("text_a"), **key).drop("id")


def in_points(table):
    """Grade the first question out of 10, and the others out of 5."""
    maximum = pl.when(pl.col("prompt").str.contains("photosynthesis")).then(10.0).otherwise(5.0)
    return table.with_columns(label=pl.col("label") * maximum / 5, max_points=maximum)


def sas_model(settings, change=lambda table: table):
    others = {"new": sas(6, 8), "unseen domain": sas(0, 1, ["computing"]).tail(3)}
    return Model(settings, change(sas(0, 6)), {name: change(table) for name, table in others.items()})


def _answers(*texts_and_labels):
    """Further answers to the question about red blood cells."""
    texts, labels = zip(*texts_and_labels, strict=True)
    question = sas(0, 1)[1].drop("id", "text_b", "label")
    return question.join(pl.DataFrame({"text_b": texts, "label": labels}), how="cross")


REFERENCE = "They carry oxygen from the lungs to the tissues of the body."
REVERSED = "They carry oxygen from the tissues of the body to the lungs."
AGAINST_THE_RULES = _answers((REFERENCE, 3.0), (REVERSED, 4.0))
DECIDED_BY_RULES = _answers((REFERENCE, 0.0), (REVERSED, 0.0), ("I don't know.", 0.0), (" ", 0.0))
STS = {"new": sts(10, 13), "unseen domain": sts(0, 3, ["forum"])}
MODELS = {
    "sts_gaussian": Model({"likelihood": "gaussian"}, sts(0, 10), STS),
    "sas_censored": sas_model({"likelihood": "censored"}),
    "sas_ordinal": sas_model({"likelihood": "ordinal", "step": 0.5, "label_range": None}, in_points),
    "sas_bernoulli": sas_model(
        {"likelihood": "bernoulli", "label_range": (0, 1)},
        lambda table: table.with_columns(label=(pl.col("label") >= 3).cast(pl.Float64)),
    ),
    "asr": Model({}, asr(0, 24), {"new": asr(24, 30), "unseen domain": elsewhere(asr(30, 36, ["trivia"]))}),
    "mixed": Model(
        {},
        stack(sts(0, 5), sas(0, 4).head(8), asr(0, 12)),
        {"new": stack(sts(10, 12), sas(6, 7), asr(24, 30))},
    ),
    "graders": Model({}, by_graders(sas(0, 5)), {"new": sas(6, 8), "by name": by_graders(sas(8, 9))}),
    "key_points": sas_model({}, with_key_points),
    "no_reference": sas_model({"task": "sas"}, lambda table: table.drop("text_a")),
    "meaning": sas_model({"features": "meaning"}, partial(numbered, column="question id")),
    "overruled": Model({}, stack(sas(0, 6), AGAINST_THE_RULES), {"new": sas(6, 8)}),
    "ranked_list": Model({"label_range": None}, inputs.QUERIES, {}, FAQ),
}
UPDATES = {
    "sts_gaussian": stack(inputs.relabelled(sts(0, 1)), sts(13, 16)),
    "sas_censored": stack(inputs.relabelled(sas(0, 1)), sas(8, 9)),
}


def model_file(name):
    return FOLDER / f"{name}.stsjax"


def labels(scorer):
    """The labels that a scorer holds, with their graders. A model of a list also counts its queries."""
    result = scorer.result_
    return {
        "count": len(result.queries or result.labelled),
        "values": result.labelled.label.tolist(),
        "graders": result.labelled.grader.to_list(),
    }


def contents(scorer, name):
    """A model's labels, its likelihood and its predictions."""
    model = MODELS[name]
    if name == "overruled":
        model = model._replace(labelled=sas(0, 6))
    return {"labels": labels(scorer), "likelihood": scorer.likelihood_} | predictions(scorer, model)


def saved_contents(name):
    return contents(stsjax.load(model_file(name)), name)


def saved_update(name):
    return contents(stsjax.load(model_file(name)).update(UPDATES[name]), name)


def saved_rules():
    found = stsjax.load(model_file("overruled")).predict(DECIDED_BY_RULES)
    return found.select("text_b", "prediction", "lower", "upper", "review").to_dict(as_series=False)


NUMBERS = (
    "data=file data.path=numbers.csv data.label_range=[0,5] features.name=null features.columns=[overlap] "
    "train_sizes=[10] splits=2 sampler.chains=2 sampler.draws=20"
)
FOLDERS = {
    "run": f"run {NUMBERS} prior=weak hydra.run.dir=run",
    "sweep": f"run -m {NUMBERS} prior=weak model=adaptive likelihood=gaussian,censored hydra.sweep.dir=sweep",
}


def saved_report(name):
    """The page of a stored folder, and the tables that are worked out with it."""
    shutil.copytree(FOLDER / name, name)
    output_of(f"report {name}")
    tables = ("summary", "tables/differences", "tables/convergence", "tables/domain_means")
    return {"whole page": is_whole_page(f"{name}/report.html")} | {
        table: read_table(f"{name}/{table}.csv") for table in tables
    }


CASES = {f"format2/{name}": Case(partial(saved_contents, name), sampled=False) for name in MODELS}
CASES |= {f"format2/{name}.update": Case(partial(saved_update, name), sampled=True) for name in UPDATES}
CASES |= {f"format2/{name}.report": Case(partial(saved_report, name), sampled=False) for name in FOLDERS}
CASES["format2/overruled.rules"] = Case(saved_rules, sampled=False)


def save_model(model, path):
    # Short chains keep the file small. They are not among its settings, so an update's have the usual length.
    from stsjax.inference.samplers import SAMPLERS

    with patch.dict(SAMPLERS, gibbs=SAMPLERS["gibbs"]._replace(draws=10)):
        model.fit().save(path)


def save_folder(line, path):
    inputs.write_files(Path())
    output_of(line)
    # Hydra's records of itself name folders of the recording machine.
    omitted = shutil.ignore_patterns("hydra.yaml", "multirun.yaml", "figures", "*.log")
    shutil.copytree(path.name, path, ignore=omitted)
    (path / "report.html").unlink()  # a job keeps its page, without which it counts as unfinished


STORED = {model_file(name): partial(save_model, model) for name, model in MODELS.items()}
STORED |= {FOLDER / name: partial(save_folder, line) for name, line in FOLDERS.items()}
