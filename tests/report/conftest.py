import json
from html.parser import HTMLParser
from itertools import product

import numpy as np
import polars as pl
import pytest
import xarray


class Page(HTMLParser):
    """A page as a browser would take it apart: its tags, its text, and its tables' rows."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.rows, self.text, self._in_cell = [], [], "", False
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data

    def all(self, name):
        return [attrs for tag, attrs in self.tags if tag == name]


def posterior_over(domains=("news", "forum"), features=("bias", "cosine"), root=True):
    """Domain d's draws run evenly from d to d + 1, so their mean and interval are known."""
    draws = np.linspace(0, 1, 202).reshape(2, 101, 1) + np.zeros(len(features))
    by_domain = draws[:, :, None] + np.arange(len(domains))[:, None]
    variables = {"w_domain": (("chain", "draw", "domain", "feature"), by_domain)}
    levels = [{"name": "domain", "nodes": list(domains), "parent": [0] * len(domains)}]
    if root:
        variables["w_global"] = (("chain", "draw", "feature"), draws)
        levels.insert(0, {"name": "global", "nodes": [""], "parent": [0]})
    coords = {"domain": list(domains), "feature": list(features)}
    dataset = xarray.Dataset(variables, coords, {"levels": json.dumps(levels)})
    return xarray.DataTree.from_dict({"posterior": dataset})


def write_run(folder, sizes=(20, 100), task="sts", metrics=("pearson", "rmse"), **provenance):
    """The adaptive model scores 0.7 + size / 1000, and the global one 0.1 less."""
    (folder / "tables").mkdir(parents=True)
    fits = [{"model": model, "train_size": size} for model, size in product(("adaptive", "global"), sizes)]

    def score(fit):
        return 0.7 + (fit["train_size"] or 0) / 1000 - 0.1 * (fit["model"] == "global")

    files = {
        "summary": [
            fit | {"task": task, "metric": metric, "mean": score(fit), "sd": fit["train_size"] and 0.01}
            for fit, metric in product(fits, metrics)
        ],
        "metrics": [
            fit
            | {"split": split, "task": task, "domain": domain, "metric": metric}
            | {"value": score(fit) + split / 50, "n_test": 30}
            for fit, metric, split, domain in product(fits, metrics, (0, 1), ("007", "=1+1"))
        ],
        "diagnostics": [
            fit | {"split": 0, "max_rhat": 1.001, "min_ess_bulk": 900.0, "divergences": None} for fit in fits
        ],
    }
    for name, rows in files.items():
        pl.DataFrame(rows).write_csv(folder / f"{name}.csv")
    (folder / "provenance.json").write_text(json.dumps({"title": "A trial"} | provenance))
    return folder


@pytest.fixture
def read_page():
    return Page


@pytest.fixture
def make_posterior():
    return posterior_over


@pytest.fixture
def make_run(tmp_path):
    return lambda **settings: write_run(tmp_path / "run [1]", **settings)
