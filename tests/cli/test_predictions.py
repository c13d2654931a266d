import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from stsjax.cli.main import main
from stsjax.cli.sweep import config
from stsjax.experiments import datasets
from stsjax.experiments.settings import DataSettings
from stsjax.io import run_files
from stsjax.runs import folder as run_folder
from stsjax.scoring.inputs import Inputs
from tests.cli.runs import numeric_job, provenance, run, table, write_pairs
from tests.cli.sheets import KEY, WIDE

FILE = "predictions.parquet"
LIKELIHOODS = sorted(path.stem for path in (config.FOLDER / "likelihood").glob("*.yaml"))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A run on a file whose first rows have no label, and that file."""
    folder = tmp_path_factory.mktemp("predictions")
    pairs = pl.read_csv(write_pairs(folder / "pairs.csv"))
    pairs = pl.concat([pairs.head(3).with_columns(label=None), pairs], how="vertical_relaxed")
    pairs = pairs.with_columns(id=pl.format("p{}", pl.int_range(pl.len())))
    pairs.write_csv(folder / "pairs.csv")
    job = numeric_job(folder / "pairs.csv", likelihood="gaussian")
    run(*job, "prior.noise_floor=0.01", f"hydra.run.dir={folder / 'run'}")
    return folder / "run", pairs


def test_each_test_row_can_be_found_again_and_gives_its_splits_error(finished):
    folder, pairs = finished
    rows = pl.read_parquet(folder / FILE)
    assert rows.height == rows["row"].n_unique() == 30
    assert rows["id", "domain", "label"].equals(pairs[rows["row"] - 1]["id", "domain", "label"])
    [rmse] = table(folder, "tables/splits").filter(split=0, metric="rmse")["value"]
    assert np.sqrt(((rows["label"] - rows["prediction"]) ** 2).mean()) / 5 == pytest.approx(rmse)


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_the_quantiles_agree_with_the_interval_and_the_mean(likelihood):
    pairs = pl.read_csv(write_pairs(Path("pairs.csv")))
    marks = 5 * (pl.col("label") > 2) if likelihood == "bernoulli" else (2 * pl.col("label")).round() / 2
    pairs.with_columns(label=marks).write_csv("pairs.csv")
    run(*numeric_job("pairs.csv"), f"likelihood={likelihood}", "hydra.run.dir=out")
    rows = pl.read_parquet(f"out/{FILE}")
    quantiles, mean = rows["quantiles"].to_numpy(), rows["prediction"].to_numpy()
    assert np.diff(quantiles).min() >= 0
    assert np.minimum(quantiles[:, 2], mean) == pytest.approx(rows["lower"].to_numpy(), abs=1e-5)
    assert np.maximum(quantiles[:, -3], mean) == pytest.approx(rows["upper"].to_numpy(), abs=1e-5)
    assert quantiles.mean(axis=1) == pytest.approx(mean, abs=5 / 100)  # half a quantile's share of the range
    plot = "that are 5" if likelihood == "bernoulli" else "inside their intervals"
    assert f"share of labels {plot}" in Path("out/report.html").read_text(encoding="utf-8")


def test_the_provenance_and_the_page_say_what_the_fits_assumed(finished):
    about, page = provenance(finished[0]), (finished[0] / "report.html").read_text(encoding="utf-8")
    fits = {"model": "adaptive", "train_size": 10, "task": "sts", "splits": [0, 1]}
    assert about["likelihoods"] == [fits | {"likelihood": "gaussian"}]
    assert about["prior"] == {"name": "weak", "changed": {"noise_floor": {"value": 0.01, "usual": 0.03}}}
    assert "noise_floor = 0.01, in place of 0.03" in page
    assert ">gaussian<" in page
    assert {"figures/check-sts.svg", "figures/calibration-sts.svg"} <= set(about["files"])


def test_a_folder_without_its_predictions_is_unfinished_and_a_damaged_file_is_named(finished, capsys):
    folder = shutil.copytree(finished[0], Path("copy"))
    assert run_folder.digest(folder)
    (folder / FILE).write_bytes((folder / FILE).read_bytes()[:-20])
    assert main(["report", "copy"]) == 2
    assert f"{FILE} cannot be read" in capsys.readouterr().err
    (folder / FILE).unlink()
    assert run_folder.digest(folder) is None


def test_an_old_folder_counts_as_finished_and_a_users_file_in_it_is_left_alone():
    folder = shutil.copytree(Path(__file__).parent / "run_format_1", Path("old"))
    (folder / FILE).write_text("mine")
    assert main(["report", "old"]) == 0
    assert "Predictive checks" not in (folder / "report.html").read_text(encoding="utf-8")
    assert run_folder.digest(folder) == json.loads((folder / "provenance.json").read_bytes())["digest"]
    run_files.clear(folder)
    assert (folder / FILE).read_text() == "mine"


def test_data_under_the_name_of_the_predictions_is_spared():
    pl.read_csv(write_pairs(Path("pairs.csv"))).write_parquet(FILE)
    assert "could replace" in run(*numeric_job(FILE), "hydra.run.dir=.", code=2).err


def identity(settings):
    loaded = datasets.load(settings, Inputs((), ()))
    return loaded.pairs.select(loaded.identity)


def test_a_wide_sheets_pair_is_found_by_its_row_and_question():
    Path("wide.csv").write_text(WIDE, encoding="utf-8")
    Path("key.csv").write_text(KEY, encoding="utf-8")
    sheet = pl.read_csv("wide.csv")
    grades = sheet.select(pl.selectors.contains("points")).rows()
    expected = [
        (row, question)
        for row, own in enumerate(grades, 1)
        for question, grade in zip(pl.read_csv("key.csv", infer_schema=False)[:, 0], own, strict=True)
        if grade is not None
    ]
    assert identity(DataSettings("file", path="wide.csv", key="key.csv")).rows() == expected


def test_the_examples_rows_are_known_by_their_numbers_alone():
    found = identity(DataSettings())
    assert found.to_dict(as_series=False) == {"row": list(range(1, found.height + 1))}
