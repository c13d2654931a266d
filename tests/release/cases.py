"""What is asked of stsjax by `record.py`, and of today's code by the tests.

A case is a function that returns plain data. It runs in a folder of its own, and uses only public names, so
that it runs unchanged on any release. The recorded answer to the case `a/b` is the file `a/b.json`. A case
that starts from a stored file has the answer of release 0.1.0, which wrote that file. A fresh fit has the
answer of today's defaults, and is recorded again when those change on purpose.
"""

import csv
import io
import json
import logging
import shlex
import shutil
import warnings
from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import polars as pl
import xarray as xr

import stsjax
from stsjax.cli.main import main
from tests.release import inputs
from tests.release.inputs import FAQ, NEW_QUERIES, asr, elsewhere, numbered, relabelled, sas, stack, sts

HERE = Path(__file__).parent
STAMP = HERE / "environment.json"
RESULTS = ("prediction", "lower", "upper", "review", "rank")


class Case(NamedTuple):
    ask: Callable[[], dict]
    sampled: bool  # whether it runs a sampler, and does not only read saved draws

    def answer(self, folder):
        with chdir(folder), warnings.catch_warnings():
            warnings.simplefilter("ignore", stsjax.Notice)
            return json.loads(json.dumps(self.ask()))


CASES: dict[str, Case] = {}


def add(name, function, *arguments, sampled):
    CASES[name] = Case(partial(function, *arguments), sampled)


# Saved models


class Model(NamedTuple):
    settings: dict
    labelled: pl.DataFrame
    others: dict[str, pl.DataFrame]  # more tables to predict
    candidates: pl.DataFrame | None = None

    def fit(self, **changes):
        scorer = stsjax.Scorer(**{"features": "light", "label_range": (0, 5)} | self.settings | changes)
        if self.candidates is None:
            return scorer.fit(self.labelled)
        return scorer.fit(self.labelled, self.candidates)


def _each(change, tables):
    return {name: change(table) for name, table in tables.items()}


BOTH = ("biology", "computing")
STS = {"new": sts(10, 13), "unseen domain": sts(0, 3, ["forum"])}
SAS = {"new": sas(6, 8), "unseen domain": sas(0, 1, ["computing"])}
ASR = {"new": asr(24, 30), "unseen domain": elsewhere(asr(30, 36, ["trivia"]))}
BLANK = sas(8, 9).head(1).with_columns(text_b=pl.lit(" "))
MODELS = {
    "sts": Model({}, sts(0, 10), STS),
    "sas_prompts": Model(
        {"task": "sas"},
        sas(0, 6).drop("task", "domain"),
        _each(lambda table: table.drop("task", "domain"), SAS | {"blank": BLANK}),
    ),
    "sas_question_ids": Model(
        {"levels": ["domain", "question"]},
        numbered(sas(0, 4, BOTH), "question").filter(pl.col("question") <= "Q2"),
        {
            "new, and unseen questions": numbered(sas(4, 5, BOTH), "question"),
            "unseen domain": numbered(elsewhere(sas(5, 6)), "question"),
        },
    ),
    # `topic` is not a name for questions, and only happens to separate them. Computing has other questions
    # under the same topics.
    "sas_separating_level": Model(
        {"levels": ["topic"]},
        numbered(sas(0, 6), "topic"),
        {
            "new": numbered(sas(6, 8), "topic"),
            "other questions under known topics": numbered(sas(0, 1, ["computing"]), "topic"),
            "unseen topic": sas(8, 9).with_columns(topic=pl.lit("unseen")),
        },
    ),
    "asr": Model({}, asr(0, 24), ASR),
    "mixed": Model(
        {},
        stack(sts(0, 5), sas(0, 4).head(8), asr(0, 12)),
        {name: stack(STS[name], SAS[name], ASR[name]) for name in ("new", "unseen domain")},
    ),
    "individual": Model({"model": "individual"}, sts(0, 10), {"new": STS["new"]}),
    "global": Model({"model": "global"}, sts(0, 10), STS),
    "robust": Model({"model": "robust", "sampler": "mixed_hmc"}, sts(0, 10), STS),
    "paper_prior": Model(
        {"prior": "paper", "features": ["overlap", "length"]},
        inputs.with_numbers(sts(14, 34)),
        _each(inputs.with_numbers, STS),
    ),
    "paper_prior_mixed": Model(
        {"prior": "paper"},
        stack(sts(14, 40, ["news"]), asr(0, 24, ["trivia"])),
        {name: stack(STS[name], ASR[name]) for name in ("new", "unseen domain")},
    ),
    "weak_prior": Model({"prior": "weak", "label_range": None}, sts(0, 10), STS),
    "own_columns": Model(
        {"prior": "weak", "features": ["overlap", "length"]},
        inputs.with_numbers(sts(0, 10)),
        _each(inputs.with_numbers, STS),
    ),
    "default_encoder": Model({"features": "encoder"}, sas(0, 4), SAS),
    "no_labels": Model({}, sas(0, 1).with_columns(label=inputs.NO_LABEL), {}),
    "ranked_list": Model({"label_range": None}, inputs.QUERIES, {}, FAQ),
}


def model_file(name):
    return HERE / "format1" / f"{name}.stsjax"


def predictions(scorer, model):
    if model.candidates is not None:
        lists = {"labelled": model.labelled.select("query"), "new": NEW_QUERIES}
        return _each(lambda queries: ranking(scorer, queries), lists)
    found = _each(partial(predicted, scorer), {"labelled": model.labelled} | model.others)
    return found | {"half interval": predicted(scorer, model.labelled.head(3), interval=0.5)}


def predicted(scorer, table, **options):
    table = scorer.predict(table, **options)
    return {name: table[name].to_list() for name in RESULTS if name in table.columns}


def ranking(scorer, queries):
    return scorer.rank(queries, FAQ, top=3).to_dict(as_series=False)


def posterior(variables):
    """Each variable's axes and moments, and the first and last draw of the first and last chain."""
    found = {"variables": sorted(variables.data_vars)}
    for name in found["variables"]:
        value = variables[name].astype(float)
        # How a question's node is named may change. Its place among the draws may not.
        named = [dim for dim in value.dims[2:] if not dim.startswith("question")]
        found[name] = {
            "dims": list(value.dims),
            "shape": " x ".join(map(str, value.shape)),
            "coords": {dim: value[dim].to_numpy().tolist() for dim in named},
            "mean": value.mean(["chain", "draw"]).to_numpy().ravel().tolist(),
            "sd": value.std(["chain", "draw"]).to_numpy().ravel().tolist(),
            "draws": value.to_numpy()[[0, -1], [0, -1]].ravel().tolist(),
        }
    return found


def saved_predictions(name):
    return predictions(stsjax.load(model_file(name)), MODELS[name])


def saved_posterior(name):
    return {"posterior": posterior(stsjax.load(model_file(name)).posterior_.posterior)}


def saved_suggestions(name, pool):
    return {"suggested": stsjax.load(model_file(name)).suggest(pool.drop("label"), n=5)["id"].to_list()}


def saved_on(name, table):
    return predicted(stsjax.load(model_file(name)), table)


def saved_ranks_a_list(name):
    return ranking(stsjax.load(model_file(name)), NEW_QUERIES)


def saved_update(name, *more):
    return predictions(stsjax.load(model_file(name)).update(*more), MODELS[name])


for name in MODELS:
    add(f"format1/{name}", saved_predictions, name, sampled=name == "no_labels")
for name in ("sts", "sas_prompts", "sas_separating_level", "mixed", "individual", "robust", "ranked_list"):
    add(f"format1/{name}.posterior", saved_posterior, name, sampled=False)
for name, pool in {
    "sts": sts(10, 20, ["news", "captions", "forum"]),
    "sas_prompts": sas(6, 12).drop("task", "domain"),
    "asr": asr(24, 48),
    "mixed": stack(sts(10, 16), sas(6, 9), asr(24, 30)),
}.items():
    add(f"format1/{name}.suggest", saved_suggestions, name, pool, sampled=False)
for name, more in {
    "sts": [stack(relabelled(sts(0, 1)), sts(13, 16))],
    "sas_prompts": [stack(relabelled(sas(0, 1)), sas(8, 9)).drop("task", "domain")],
    "asr": [stack(relabelled(asr(0, 1)), asr(36, 42))],
}.items():
    add(f"format1/{name}.update", saved_update, name, *more, sampled=True)
add("format1/sts.unseen_task", saved_on, "sts", stack(sas(0, 1), asr(0, 6)), sampled=True)
add("format1/asr.unseen_task", saved_on, "asr", sas(0, 1), sampled=True)
add("format1/asr.rank", saved_ranks_a_list, "asr", sampled=False)


# Fresh fits, with chains of the default length


def fresh_fit(model):
    scorer = model.fit(seed=7)
    return predictions(scorer, model) | {"posterior": posterior(scorer.posterior_.posterior)}


for name in ("sts", "sas_prompts", "asr", "paper_prior", "ranked_list"):
    add(f"fits/{name}", fresh_fit, MODELS[name], sampled=True)
# Every domain and question of the example, so that `runs/example` uses the same compiled code.
WHOLE_TREE = stack(sts(0, 10, ["news", "captions", "forum"]), sas(0, 2, BOTH), asr(0, 12))
add("fits/mixed", fresh_fit, Model({}, WHOLE_TREE, {"new": MODELS["mixed"].others["new"]}), sampled=True)


# Commands


def output_of(line):
    """Run a command in this process, undo the logging that Hydra sets up, and return standard output."""
    out, err, root = io.StringIO(), io.StringIO(), logging.getLogger()
    with redirect_stdout(out), redirect_stderr(err), patch.multiple(root, handlers=[], level=root.level):
        code = main(shlex.split(line))
    assert code == 0, f"stsjax {line}\n{err.getvalue()}"
    return out.getvalue().replace(str(Path.cwd()), ".")


def cell(text):
    try:
        return float(text)
    except ValueError:
        return text or None


def read_table(path):
    text = Path(path).read_text(encoding="utf-8-sig")
    if path.endswith(".trec"):
        header, rows = (
            ["query", "Q0", "entry", "rank", "prediction", "run"],
            map(str.split, text.splitlines()),
        )
    else:
        header, *rows = csv.reader(io.StringIO(text))
    columns = zip(header, zip(*rows, strict=True), strict=True)
    return {"header": header} | {name: [cell(text) for text in column] for name, column in columns}


def is_whole_page(path):
    return Path(path).read_text(encoding="utf-8").rstrip().endswith("</html>")


def commands(*steps):
    """Take the steps in turn, among the input files and the saved models. A step is a line or a function."""
    inputs.write_files(Path())
    for name in MODELS:
        shutil.copy(model_file(name), ".")
    found = {}
    for step in steps:
        if callable(step):
            step()
            continue
        out, written = output_of(step), step.rpartition(" -o ")[2]
        found[step] = {"json": json.loads(out)} if "--json" in step else {"stdout": out}
        if written.endswith((".csv", ".trec")):
            found[step]["table"] = read_table(written)
        elif written.endswith(".html"):
            found[step]["whole page"] = is_whole_page(written)
    return found


def fill_in_labels():
    """Grade the seventh student's rows of `todo.csv`: a choice that does not depend on the draws."""
    todo = pl.read_csv("todo.csv", infer_schema=False)
    todo = todo.filter(pl.any_horizontal(pl.all() == "s7")).sort(pl.all())
    todo.with_columns(pl.Series(todo.columns[-1], [2.0, 7.5, 4.0, 0.5])).write_csv("todo.csv")


LIGHT = "--features light"
LONG, WIDE = f"long.csv --range 0 5 {LIGHT}", f"wide.csv --key key.csv {LIGHT}"
SAMPLING_COMMANDS = {
    "grade_long": [f"grade {LONG} -o out.csv"],
    "grade_max_points": [f"grade max_points.csv {LIGHT} -o out.csv"],
    "grade_wide": [f"grade {WIDE} -o out.csv"],
    "grade_step": [f"grade {LONG} --step 0.5 --interval 0.8 --seed 3 -o out.csv"],
    "grade_labels": [
        f"suggest {WIDE} -n 12 -o todo.csv",
        fill_in_labels,
        f"grade {WIDE} --labels todo.csv -o out.csv",
    ],
    "grade_model": ["grade later.csv --model sas_prompts.stsjax -o out.csv"],
    "suggest": [f"suggest {LONG} -n 4 -o out.csv"],
    "score_sts": [f"score sts.csv --range 0 5 {LIGHT} -o out.csv"],
    "score_asr": [f"score asr.csv {LIGHT} -o out.csv"],
    "fit": [
        f"fit {LONG} -o first.model",
        "score later.csv --model first.model -o first.csv",
        "fit later.csv --update first.model -o second.model",
        "score later.csv --model second.model -o second.csv",
    ],
    "fit_wide": [
        f"fit {WIDE} -o wide.model",
        "score wide.csv --key key.csv --model wide.model -o out.csv",
    ],
    "fit_update": [
        "fit later.csv --update sas_prompts.stsjax -o new.model",
        "score later.csv --model new.model -o out.csv",
    ],
    "evaluate_sas": [f"evaluate {LONG} --json"],
    "evaluate_asr": [f"evaluate asr.csv {LIGHT} --json"],
    "rank_labelled": [
        f"rank queries.csv faq.csv {LIGHT} --top 3 --save faq.model -o out.csv",
        "rank new_queries.csv faq.csv --model faq.model --top 2 -o new.csv",
    ],
    "rank_unlabelled": [f"rank new_queries.csv faq.csv {LIGHT} --top 3 -o out.csv"],
}
READING_COMMANDS = {
    "score_model": ["score mixed.csv --model mixed.stsjax -o out.csv"],
    "suggest_model": ["suggest sts_new.csv --column label= --model sts.stsjax -n 4 -o out.csv"],
    "evaluate_model": [
        "evaluate mixed.csv --model mixed.stsjax --json",
        "evaluate sts_new.csv --model sts.stsjax",
    ],
    "rank_model": [
        "rank new_queries.csv faq.csv --model ranked_list.stsjax --top 3 -o out.csv",
        "rank new_queries.csv faq.csv --model ranked_list.stsjax -o out.trec",
    ],
    "report": ["report sas_prompts.stsjax --answers later.csv -o page.html"],
}
for name, steps in (SAMPLING_COMMANDS | READING_COMMANDS).items():
    add(f"commands/{name}", commands, *steps, sampled=name in SAMPLING_COMMANDS)


# Experiments


def run(overrides):
    inputs.write_files(Path())
    found = {"stdout": output_of(f"run {overrides} hydra.run.dir=run")}
    with xr.open_dataset("run/posterior.nc", group="posterior", engine="h5netcdf") as variables:
        found["posterior"] = posterior(variables)
    return found | {name: read_table(f"run/{name}.csv") for name in ("summary", "metrics")}


FILE = "data=file data.label_range=[0,5] model=adaptive"
NUMBERS = (
    f"{FILE} data.path=numbers.csv features.name=null features.columns=[overlap] prior=weak "
    "train_sizes=[20] splits=1 sampler.chains=2"
)
RUNS = {
    "example": "model=adaptive train_sizes=[12] splits=1",
    "file": f"{FILE} data.path=sts_all.csv features=light train_sizes=[10,12] splits=2",
    "nuts": f"{NUMBERS} sampler=nuts sampler.warmup=150 sampler.draws=300",
    "metropolis": f"{NUMBERS} sampler=metropolis sampler.warmup=3000 sampler.draws=5000",
}
for name, overrides in RUNS.items():
    add(f"runs/{name}", run, overrides, sampled=True)

SAVED_RUN = HERE / "format1" / "run"
SAVED_RUN_OVERRIDES = (
    "data=file data.path=numbers.csv data.label_range=[0,5] features.name=null features.columns=[overlap] "
    "prior=weak train_sizes=[10,20] splits=2 sampler.chains=2 sampler.draws=20"
)


def saved_run_report():
    """The page of a stored run folder, and the tables that are worked out with it."""
    derived = ("convergence", "domain_means", "posterior_weights")
    omitted = shutil.ignore_patterns("report.html", "figures", *(f"{name}.csv" for name in derived))
    shutil.copytree(SAVED_RUN, "old", ignore=omitted)
    output_of("report old")
    return {"whole page": is_whole_page("old/report.html")} | {
        name: read_table(f"old/tables/{name}.csv") for name in derived
    }


add("format1/run.report", saved_run_report, sampled=False)


# These cases start from no stored file.
FRESH = {name for name in CASES if name.startswith(("fits/", "runs/"))}
FRESH |= {f"commands/{name}" for name, steps in SAMPLING_COMMANDS.items() if ".stsjax" not in str(steps)}
# A fit with no labels draws from the prior, and not by the chain that release 0.1.0 ran.
REDRAWN = {"format1/no_labels", "format1/sts.unseen_task", "format1/asr.unseen_task"}
FRESH_STAMP = HERE / "fresh_environment.json"


# What the recorder keeps of the release, each with the function that writes it to a path


def save_model(model, path):
    # Short chains keep the file small. They are not among its settings, so an update's have the usual length.
    with patch.dict("stsjax.inference.sampling.LENGTHS", gibbs=(200, 10), mixed_hmc=(200, 10)):
        model.fit().save(path)


def save_run(overrides, path):
    run(overrides)
    # Hydra's record of itself names folders of the recording machine.
    shutil.copytree("run", path, ignore=shutil.ignore_patterns("hydra.yaml"))


STORED = {model_file(name): partial(save_model, model) for name, model in MODELS.items()}
STORED[SAVED_RUN] = partial(save_run, SAVED_RUN_OVERRIDES)
