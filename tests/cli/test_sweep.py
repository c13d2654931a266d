import json
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import polars as pl
import pytest

from stsjax.cli.main import main
from stsjax.cli.sweep import config, jobs
from stsjax.experiments.experiment import Experiment
from stsjax.experiments.settings import DataSettings, FeatureSettings, RunSettings
from stsjax.features import sets
from stsjax.report.folder import read_run
from stsjax.runs import sweeps
from tests.cli.runs import assert_same_numbers, numeric_job, provenance, run, table, write_pairs
from tests.report.conftest import Page
from tests.text.tiny_models import save_model

SWEEP = [*numeric_job("pairs.csv"), "seed=1,2", "hydra.sweep.dir=out", "-m"]
COMMAND = [sys.executable, "-m", "stsjax", "run", *SWEEP]
OUT = Path("out")


@pytest.fixture(autouse=True)
def folder_with_pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pairs(tmp_path / "pairs.csv")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """The sweep's folder after Hydra's own launcher has run it through."""
    folder = tmp_path_factory.mktemp("sweep")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_pairs(folder / "pairs.csv")
        run(*SWEEP)
    return folder / OUT


def fitted(outcome):
    """How many jobs went on to fit."""
    return outcome.err.count("Learning curves:")


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["joblib hydra.launcher.n_jobs=2", "submitit_local"])
def test_every_launcher_gives_the_same_numbers(launcher, undisturbed):
    subprocess.run([*COMMAND, *f"hydra/launcher={launcher}".split()], check=True)
    assert_same_numbers(OUT, undisturbed)


@pytest.mark.slow
def test_a_killed_sweep_resumes_to_the_same_table(undisturbed):
    with subprocess.Popen(COMMAND, stderr=subprocess.PIPE) as process:
        started = (line for line in process.stderr if b"Learning curves:" in line)
        next(started), next(started)
        process.kill()
    missing = sweeps.tally(OUT).missing
    assert missing < 2
    assert fitted(run(*SWEEP)) == missing
    assert_same_numbers(OUT, undisturbed)


def test_failed_jobs_are_counted_and_only_they_run_again(capsys):
    Path("bad.csv").write_text("domain,overlap,label\nnews,0.5,abc\n")
    sweep = [*numeric_job("bad.csv,pairs.csv"), "seed=1,2", "-m"]
    assert "2 of 4 jobs" in run(*sweep, code=1).out
    [folder] = Path("runs").iterdir()
    errors = {path.parent.name: path.read_text() for path in folder.glob("*/error.txt")}
    assert sorted(errors) == ["0", "1"]
    assert all("'abc'" in error for error in errors.values())
    assert main(["report", str(folder)]) == 0
    assert "2 of 4 jobs" in capsys.readouterr().out
    assert "2 of 4 jobs" in (folder / "report.html").read_text(encoding="utf-8")

    write_pairs(Path("bad.csv"), seed=1)
    repeat = run(*sweep)
    assert (fitted(repeat), "4 of 4 jobs" in repeat.out) == (2, True)
    assert not list(folder.glob("*/error.txt"))
    assert table(folder)["model"].n_unique() == 4


def test_a_repeat_launches_only_the_missing_job_into_its_own_folder(undisturbed):
    shutil.copytree(undisturbed, OUT)
    shutil.rmtree(OUT / "1")
    assert "Launching 1 jobs" in run(*SWEEP).err
    assert_same_numbers(OUT / "1", undisturbed / "1")
    assert_same_numbers(OUT, undisturbed)


def test_a_crash_leaves_its_traceback(monkeypatch):
    monkeypatch.setattr(Experiment, "run", lambda _: 1 / 0)
    assert "0 of 2 jobs" in run(*SWEEP, code=1).err
    assert all("ZeroDivisionError" in (OUT / job / "error.txt").read_text() for job in "01")


def test_a_launcher_that_fails_is_named():
    refused = run(*SWEEP, "hydra/launcher=joblib", "hydra.launcher.n_jobs=0", code=1)
    assert "the launcher stopped: n_jobs == 0" in refused.err


def test_an_edited_file_is_fitted_again():
    sweep = [*numeric_job("pairs.csv"), "hydra.sweep.dir=out", "-m"]
    run(*sweep)
    before = table(OUT)
    assert fitted(run(*sweep)) == 0
    assert table(OUT).equals(before)
    pairs = pl.read_csv("pairs.csv")
    pairs[0, "label"] = 0.0
    pairs.write_csv("pairs.csv")
    assert fitted(run(*sweep)) == 1
    assert not table(OUT).equals(before)


def write_texts(last):
    Path("texts.csv").write_text(f"text_a,text_b,label\na b c,a b,5\nd e,f g,1\nh i,{last},2\n")


def test_features_and_digests_follow_a_sentence_and_the_encoder(tmp_path):
    def prepared():
        features = FeatureSettings("encoder", encoder=str(tmp_path))
        data = DataSettings("file", path="texts.csv", label_range=[0, 5])
        experiment = Experiment(RunSettings(data=data, features=features))
        return experiment.digest, experiment.prepare().dataset.columns.rows()

    def changed_rows(before, after):
        assert before[0] != after[0]
        return [first != second for first, second in zip(before[1], after[1], strict=True)]

    save_model(tmp_path)
    write_texts("h j")
    first = prepared()
    write_texts("k l")
    edited = prepared()
    assert changed_rows(first, edited) == [False, False, True]
    save_model(tmp_path, seed=1)
    assert changed_rows(edited, prepared()) == [True, True, True]


def test_features_are_ready_before_any_job_starts(monkeypatch):
    def work(settings, *_):
        monkeypatch.setattr(sets.SETS["light"], "compute", None)
        heights.append(Experiment(settings).prepare().dataset.columns.height)

    heights = []
    monkeypatch.setattr(jobs, "_work", work)
    write_texts("only here")
    run("data=file", "data.path=texts.csv", "features=light", "seed=1,2", "-m", code=1)
    assert heights == [3, 3]


def test_a_users_config_can_span_a_sweep():
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/seeds.yaml").write_text(
        "# @package _global_\nhydra:\n  mode: MULTIRUN\n  sweeper:\n    params:\n      seed: 1,2\n"
    )
    assert "2 of 2 jobs" in run(*numeric_job("pairs.csv"), "experiment=seeds", "--config-dir", "mine").out


def test_globs_and_ranges_are_expanded_like_commas():
    config.register()
    assert config.expanded(["prior=glob(*,exclude=shipped)", "seed=range(2)"]) == [
        [f"prior={prior}", f"seed={seed}"] for prior in ("paper", "weak") for seed in (0, 1)
    ]


def test_a_name_that_looks_like_a_formula_is_guarded_once_and_reported_as_given():
    Path("pairs.csv").write_text(Path("pairs.csv").read_text().replace("news", "=news"))
    run(*SWEEP)
    for folder in OUT, OUT / "0":
        assert {name for name in table(folder, "metrics")["domain"] if "news" in name} == {"'=news"}
        assert "=news" in read_run(folder).metrics["domain"]
    assert read_run(OUT / "0").posterior.sizes["draw"] > 0


def test_the_features_are_prepared_once_for_all_values_of_a_priors_number(monkeypatch):
    prepared = []
    monkeypatch.setattr(Experiment, "prepare", lambda self: prepared.append(self.settings.prior.name))
    monkeypatch.setattr(jobs, "_work", lambda *_: None)
    run(*numeric_job("pairs.csv"), "prior.noise_floor=0.01,0.05", "sampler.draws=100,200", "-m", code=1)
    assert prepared == ["weak"]


def test_one_report_tells_the_jobs_of_a_sweep_apart():
    models, likelihoods, floors = ["adaptive", "global"], ["gaussian", "censored"], [0.01, 0.05]
    sweep = [
        f"likelihood={','.join(likelihoods)}",
        "prior.noise_floor=0.01,0.05",
        f"model.names=[{','.join(models)}]",
        "hydra.sweep.dir=out",
        "-m",
    ]
    printed = run(*numeric_job("pairs.csv", model=None, train_sizes="[8,10]"), *sweep).out
    names = [f"likelihood={name} prior.noise_floor={floor}" for name in likelihoods for floor in floors]

    lines, expected = [line.split() for line in printed.splitlines()], []
    for model in models:
        expected.append([model])
        for job, name in enumerate(names):
            means = table(OUT / str(job)).filter(model=model, metric="pearson")["mean"]
            expected.append([*name.split(), *(f"{mean:.4f}" for mean in means)])
    assert lines[1 : 1 + len(expected)] == expected

    page = Page(OUT / "report.html")
    rows = [[" ".join(cell.split()) for cell in row] for row in page.rows]
    assert [row[0] for row in rows[1:9]] == [f"{model} {name}" for model in models for name in names]
    for name, (likelihood, floor) in zip(names, product(likelihoods, floors), strict=True):
        assert [f"global {name}", "STS", likelihood, "8, 10", "4"] in rows
        assert [name, "weak", f"noise_floor = {floor}, in place of 0.03"] in rows
        assert f"36 labels, predicted by adaptive {name}" in page.text
    for model in models:
        figure = (OUT / "figures" / f"curve-sts-pearson-{model}.svg").read_text(encoding="utf-8")
        assert all(f">{name}<" in figure for name in names)


def test_case_65_jobs_on_other_splits_get_no_difference_and_the_report_says_why():
    pl.read_csv("pairs.csv").with_columns(term=pl.int_range(60) % 3, copy="domain").write_csv("pairs.csv")
    job = numeric_job("pairs.csv", model="global")
    printed = run(*job, "data.levels=[domain],[term],[copy]", "hydra.sweep.dir=out", "-m").out
    differences = table(OUT, "tables/differences")
    assert set(differences["rival"]) == {"global data.levels=[copy]"}
    assert differences.filter(metric="pearson")["difference"].item() == pytest.approx(0, abs=0.01)
    note = (
        "cannot be compared with 'global data.levels=[term]', so no difference is given: they were tested on"
    )
    assert note in printed and note in Page(OUT / "report.html").text


def test_case_65_jobs_with_other_seeds_are_not_paired(undisturbed):
    assert not (undisturbed / "tables/differences.csv").exists()
    assert "cannot be compared with 'adaptive seed=2'" in Page(undisturbed / "report.html").text


def test_case_65_the_same_rows_in_other_groups_are_not_paired(undisturbed):
    shutil.copytree(undisturbed, OUT)
    regrouped = table(OUT / "0", "tables/splits").with_columns(test_groups=pl.lit("other"))
    regrouped.write_csv(OUT / "1/tables/splits.csv")
    assert main(["report", "out"]) == 0
    assert not (OUT / "tables/differences.csv").exists()
    assert "average over other groups" in Page(OUT / "report.html").text


def test_case_65_an_earlier_releases_jobs_are_paired_only_if_they_set_their_splits_alike():
    shutil.copytree(Path(__file__).parents[1] / "release/format2/sweep", OUT)
    about = provenance(OUT / "1")
    about["config"]["data"]["levels"] = ["term"]
    (OUT / "1/provenance.json").write_text(json.dumps(about))
    assert main(["report", "out"]) == 0
    assert not (OUT / "tables/differences.csv").exists()
    assert "tested on other rows" in Page(OUT / "report.html").text
