import shutil
import subprocess
import sys
from pathlib import Path

import arviz as az
import polars as pl
import pytest
from omegaconf import OmegaConf

from stsjax.cli.main import main
from stsjax.cli.sweep import config
from stsjax.errors import InputError
from stsjax.inference.devices import find_device
from tests.cli.runs import DOMAINS, assert_same_numbers, numeric_job, provenance, run, table, write_pairs

MODELS = ["adaptive", "global", "individual"]
OPTIONS = sorted(
    f"{path.parent.relative_to(config.FOLDER).as_posix()}={path.stem}"
    for path in config.FOLDER.glob("*/**/*.yaml")
)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STSJAX_DATA", str(tmp_path / "no data"))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The three models in one run and as a sweep, in a folder whose name Hydra's grammar refuses."""
    folder = tmp_path_factory.mktemp("results") / "résumé (1)"
    folder.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        job = numeric_job(write_pairs(Path("pairs.csv")), model=None, log_likelihood="true")
        printed = run(*job, "hydra.run.dir=all").out
        run("-m", *job, f"model={','.join(MODELS)}", "hydra.sweep.dir=sweep")
    return folder, printed


def test_a_run_writes_its_folder_and_prints_its_table(results):
    folder, printed = results[0] / "all", results[1]
    assert {"report.html", "figures", ".hydra"} <= {path.name for path in folder.iterdir()}
    assert table(folder).columns == ["model", "train_size", "task", "metric", "mean", "sd"]
    assert set(table(folder, "metrics")["n_test"]) == {10}
    assert table(folder, "diagnostics").height == len(MODELS) * 2
    assert {"versions", "device", "seed", "data", "seconds"} <= provenance(folder).keys()
    for model, mean in table(folder).filter(metric="pearson").select("model", "mean").rows():
        assert mean > 0.85
        assert [model, f"{mean:.4f}"] in [line.split() for line in printed.splitlines()]


def test_a_sweep_over_the_models_equals_one_run_of_all(results):
    assert_same_numbers(results[0] / "all", results[0] / "sweep")


def test_arviz_opens_and_compares_the_posteriors(results):
    fits = {
        model: az.from_netcdf(results[0] / "sweep" / str(job) / "posterior.nc")
        for job, model in enumerate(MODELS)
    }
    for model, fit in fits.items():
        weights = fit.posterior["w_global" if model == "global" else "w_domain"]
        assert sorted(weights["feature"].values) == ["bias", "overlap"]
        assert model == "global" or list(weights["domain"].values) == DOMAINS
    assert az.loo(fits["adaptive"], pointwise=True).pareto_k.shape == (30,)
    assert sorted(az.compare(fits).index) == MODELS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sed=1", "Unknown key 'sed'. Did you mean 'seed'?"),
        ("+sampler.drawz=1", "Did you mean 'sampler.draws'?"),
        ("seed=abc", "seed=abc"),
        ("splits=0", "Set splits to 1 or more"),
        ("model=adaptve", "Did you mean 'adaptive'?"),
        ("device=tpu", "Unknown device 'tpu'"),
        ("hydra/launcher=slurm", "slurm_cpu"),
        ("hydra/launcher=joblib,slurm_cpu -m", "Give hydra/launcher one value"),
        ("hydra/launcher=slurm_gpu", "Add device=gpu"),
        ("hydra/launcher=slurm_cpu", "sbatch and srun are not here"),
        ("experiment=paper_da", "stsjax data fetch"),
        ("experiment=paper_da seed=1,2 -m", "stsjax data fetch"),
        ("data=file", "data.path needs a value"),
        ("data=file data.path=lost.csv", "lost.csv"),
        ("data=file data.path=é.csv", "inner quotes"),
        ("model=robust", "mixed_hmc"),
        ("sampler=mixed_hmc", "robust"),
        ("seed=1,2", "Add -m"),
        ("--seed 1", "key=value"),
        ("--config-dir lost", "no folder lost"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(line, message, monkeypatch):
    monkeypatch.setenv("PATH", "")
    [error] = run(*line.split(), code=2).err.splitlines()
    assert message in error
    assert not any(Path().iterdir())


@pytest.mark.parametrize("line", ["device=gpu", "-m device=cpu,gpu hydra/launcher=joblib"])
def test_a_missing_gpu_is_named_before_any_work(line):
    try:
        find_device("gpu")
    except InputError:
        [error] = run(*line.split(), code=2).err.splitlines()
    else:
        pytest.skip("needs a machine with no GPU")
    assert "`cuda` extra" in error
    assert not any(Path().iterdir())


@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_composes(option):
    config.register()
    group, name = option.split("=")
    composed = config.composed([option, "data.path=pairs.csv"])
    settings = config.typed(composed)
    if group == "hydra/launcher":
        assert composed.hydra.launcher._target_.endswith("SlurmLauncher")
    elif group == "model":
        assert settings.model.names == (MODELS if name == "all" else [name])
    else:
        assert getattr(settings, group).name == name.removesuffix("_course")


def test_help_lists_the_groups_and_the_keys():
    printed = run("--help").out
    assert "sampler: auto, custom, ep, gibbs, metropolis, mixed_hmc, nuts" in printed
    assert "train_sizes:" in printed


def test_cfg_shows_a_users_own_experiment_and_runs_nothing():
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/few.yaml").write_text("# @package _global_\nsplits: 7\n")
    shown = OmegaConf.create(run("experiment=few", "--config-dir", "mine", "--cfg", "job", "seed=5").out)
    assert (shown["splits"], shown["seed"]) == (7, 5)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("path", "where"),
    [
        ("metrics.csv", "hydra.run.dir=."),
        ("out/tables/splits.csv", "hydra.run.dir=out"),
        ("out/0/summary.csv", "hydra.sweep.dir=out -m"),
    ],
)
def test_results_never_replace_the_data(path, where):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    before = write_pairs(Path(path)).read_bytes()
    Path("link.csv").symlink_to(path)
    for name in (path, "link.csv"):
        assert "could replace" in run(*numeric_job(name), *where.split(), code=2).err
    for key in (f"data.key={path}", f"data.labels=[{path}]"):
        assert "could replace" in run(*numeric_job("other.csv"), key, *where.split(), code=2).err
    assert Path(path).read_bytes() == before


def test_a_second_run_in_a_folder_clears_the_first_and_nothing_else(results):
    shutil.copytree(results[0] / "all", ".", dirs_exist_ok=True)
    Path("figures/mine.svg").write_text("<svg/>")
    before = write_pairs(Path("pairs.csv")).read_bytes()
    assert Path("tables/differences.csv").exists()
    run(*numeric_job("pairs.csv"), "hydra.run.dir=.")
    assert not Path("tables/differences.csv").exists()
    assert Path("pairs.csv").read_bytes() == before
    assert Path("figures/mine.svg").exists()


@pytest.mark.parametrize(
    ("path", "where"),
    [
        ("out/summary.csv", "hydra.run.dir=out"),
        ("out/error.txt", "hydra.run.dir=out"),
        ("out/provenance.json", "hydra.run.dir=out"),
        ("out/tables/splits.csv", "hydra.run.dir=out"),
        ("out/sweep.json", "hydra.sweep.dir=out -m"),
        ("out/0/report.html", "hydra.sweep.dir=out -m"),
    ],
)
def test_case_51_a_run_does_not_replace_a_persons_file(path, where):
    Path(path).parent.mkdir(parents=True)
    Path(path).write_text("mine")
    error = run(*numeric_job(write_pairs(Path("pairs.csv"))), *where.split(), code=2).err
    assert path in error and "--force" in error and "Learning curves" not in error
    assert Path(path).read_text() == "mine"


@pytest.mark.parametrize("name", ["summary.csv", "figures/check-sts.svg"])
def test_case_51_a_second_run_replaces_an_edited_result_only_by_force(results, name):
    shutil.copytree(results[0] / "all", "out")
    edited = Path("out", name)
    edited.write_bytes(mine := edited.read_bytes() + b"\n")
    job = [*numeric_job(write_pairs(Path("pairs.csv"))), "hydra.run.dir=out"]
    assert name in run(*job, code=2).err
    assert edited.read_bytes() == mine and Path("out/posterior.nc").exists()
    run(*job, "--force")
    assert edited.read_bytes() != mine


@pytest.mark.parametrize("kind", ["all", "sweep"])
@pytest.mark.parametrize("name", ["report.html", "tables/domain_means.csv"])
def test_case_51_a_folders_report_replaces_an_edited_file_only_by_force(results, kind, name, capsys):
    shutil.copytree(results[0] / kind, "out")
    assert main(["report", "out"]) == 0
    Path("out", name).write_text("mine")
    assert main(["report", "out"]) == 2
    assert name in capsys.readouterr().err
    assert Path("out", name).read_text() == "mine"
    assert main(["report", "out", "--force"]) == 0
    assert Path("out", name).read_text(encoding="utf-8") != "mine"


def test_case_51_a_runs_page_elsewhere_does_not_replace_a_persons_file(results):
    Path("index.html").write_text("mine")
    assert main(["report", str(results[0] / "all"), "-o", "index.html"]) == 2
    assert Path("index.html").read_text() == "mine"


def test_a_folder_of_format_1_still_gets_its_report():
    # Users keep such folders. When the format changes, add a fixture and leave this one as it is.
    shutil.copytree(Path(__file__).parent / "run_format_1", "old")
    assert main(["report", "old"]) == 0
    page = Path("old/report.html").read_text(encoding="utf-8")
    assert all(word in page for word in [*MODELS, *DOMAINS, "overlap"])


def test_importing_changes_no_global_state():
    script = """
import logging, os, threading, jax, numpyro, polars
def state():
    root = logging.getLogger()
    return dict(os.environ), dict(jax.config.values), root.level, root.handlers[:], threading.active_count()
before = state()
import stsjax, stsjax.cli.sweep.run, stsjax.experiments.experiment
stsjax.Scorer
assert state() == before
jax.config.update("jax_num_cpu_devices", 2)  # raises once JAX has started
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_case_64_a_level_may_have_a_slash_in_its_name():
    pl.read_csv(write_pairs(Path("pairs.csv"))).rename({"domain": "Unit/Topic"}).write_csv("pairs.csv")
    run(*numeric_job("pairs.csv"), "data.levels=['Unit/Topic']", "hydra.run.dir=out")
    assert list(az.from_netcdf("out/posterior.nc").posterior["w_Unit_Topic"]["Unit_Topic"].values) == DOMAINS
    weights = table(Path("out"), "tables/posterior_weights")
    assert set(weights.filter(level="Unit/Topic")["node"]) == set(DOMAINS)
