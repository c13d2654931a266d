"""Rules of the layout that neither ruff nor import-linter can hold."""

import ast
from dataclasses import fields
from pathlib import Path

import stsjax
from stsjax import Judge
from stsjax.cli import options
from stsjax.cli.main import parser
from stsjax.config import Settings, likelihood_names
from stsjax.experiments import settings as keys
from stsjax.model.prior import Prior
from stsjax.tasks import TASKS

PACKAGE = Path(stsjax.__file__).parent
MAY_NAME_TASKS = ("tasks.py", "data/corpora.py", "data/sources.py", "experiments/")


def modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        yield path.relative_to(PACKAGE).as_posix(), ast.parse(path.read_text(encoding="utf-8"))


def test_only_the_tasks_the_corpora_and_the_experiments_spell_a_tasks_name():
    found = [
        f"{name}:{node.lineno}"
        for name, tree in modules()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and node.value in TASKS and not name.startswith(MAY_NAME_TASKS)
    ]
    assert not found


def test_no_module_imports_a_private_name_or_a_mock():
    found = [
        f"{name}:{node.lineno}"
        for name, tree in modules()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        and ("mock" in node.module or any(alias.name.startswith("_") for alias in node.names))
    ]
    assert not found


def test_python_the_options_and_the_config_keys_reach_every_setting(capsys):
    wanted = Settings(
        task="sas",
        levels=["quiz"],
        label_range=(0, 4),
        features=["light", "length_ratio"],
        encoder="some/encoder",
        cross_encoder="some/cross-encoder",
        vectors="vectors.txt",
        parser="stanza",
        judge=Judge("some-model", "http://127.0.0.1:1/v1"),
        model="global",
        prior=Prior.named("weak", noise=0.2),
        likelihood="gaussian",
        step=0.5,
        sampler="nuts",
        chains=2,
        warmup=30,
        draws=40,
        target_accept=0.9,
        max_tree_depth=8,
        device="gpu",
        seed=7,
        log_likelihood=True,
    ).keywords()
    # Covariates go only with a function of the user's, which no option can name.
    assert [field.name for field in fields(Settings) if wanted[field.name] == field.default] == ["covariates"]
    line = (
        "fit pairs.csv -o model --task sas --levels quiz --range 0 4 --features light,length_ratio "
        "--encoder some/encoder --cross-encoder some/cross-encoder --vectors vectors.txt --parser stanza "
        "--pooling global --prior weak --prior-value noise=0.2 --likelihood gaussian --sampler nuts "
        "--chains 2 --warmup 30 --draws 40 --target-accept 0.9 --max-tree-depth 8 "
        "--device gpu --seed 7 --log-likelihood --step 0.5 "
        "--judge some-model --judge-url http://127.0.0.1:1/v1"
    )
    assert Settings(**options.settings(parser().parse_args(line.split()))).keywords() == wanted
    run = keys.RunSettings(
        data=keys.DataSettings(task="sas", levels=["quiz"], label_range=[0, 4]),
        features=keys.FeatureSettings(
            "light",
            ["length_ratio"],
            "some/encoder",
            "some/cross-encoder",
            "vectors.txt",
            "stanza",
            judge=keys.JudgeSettings("some-model", "http://127.0.0.1:1/v1"),
        ),
        prior=keys.PriorSettings("weak", noise=0.2),
        likelihood=keys.LikelihoodSettings("gaussian"),
        sampler=keys.SamplerSettings(
            "nuts", chains=2, warmup=30, draws=40, target_accept=0.9, max_tree_depth=8
        ),
        step=0.5,
        seed=7,
        device="gpu",
        log_likelihood=True,
    )
    assert run.of_fit("global").keywords() == wanted


def test_the_help_and_the_configs_name_every_likelihood(capsys):
    try:
        parser().parse_args(["fit", "--help"])
    except SystemExit:
        printed = capsys.readouterr().out
    assert all(name in printed for name in likelihood_names())
    assert {path.stem for path in (PACKAGE.parent / "conf" / "likelihood").iterdir()} == {*likelihood_names()}
