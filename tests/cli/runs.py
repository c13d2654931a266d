"""One small job for the tests of `stsjax run`. All have its shape, so that the kernel compiles once."""

import io
import json
import logging
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from stsjax.cli.main import main

DOMAINS = ["forum", "news", "quiz"]


def write_pairs(path, seed=0):
    """Three domains of 20 pairs, whose labels follow their column `overlap`."""
    rng = np.random.default_rng(seed)
    overlap = rng.random(60)
    label = rng.normal(1 + np.repeat([2.0, 2.5, 3.0], 20) * overlap, 0.3).clip(0, 5)
    pl.DataFrame({"domain": np.repeat(DOMAINS, 20), "overlap": overlap, "label": label}).write_csv(path)
    return path


def numeric_job(path, **changes):
    """The overrides of a job on `write_pairs`. A change to None leaves that key out."""
    settings = {
        "data": "file",
        "data.path": path,
        "data.label_range": "[0,5]",
        "features.name": "null",
        "features.columns": "[overlap]",
        "model": "adaptive",
        "prior": "weak",
        "train_sizes": "[10]",
        "splits": 2,
    }
    return [f"{key}={value}" for key, value in (settings | changes).items() if value is not None]


def provenance(folder):
    return json.loads((folder / "provenance.json").read_bytes())


class Outcome(NamedTuple):
    out: str
    err: str


def run(*arguments, code=0):
    """`stsjax run` in this process, with its exit code checked and the logging that Hydra sets up undone."""
    out, err, root = io.StringIO(), io.StringIO(), logging.getLogger()
    with redirect_stdout(out), redirect_stderr(err), patch.multiple(root, handlers=[], level=root.level):
        try:
            returned = main(["run", *map(str, arguments)])
        except SystemExit as stop:
            returned = stop.code
    assert returned == code, err.getvalue()
    return Outcome(out.getvalue(), err.getvalue())


def table(folder, name="summary"):
    return pl.read_csv(folder / f"{name}.csv")


def assert_same_numbers(first, second):
    """The compiler and the BLAS may order a sum differently for another number of threads."""
    for name in ("summary", "metrics", "diagnostics"):
        assert_frame_equal(table(first, name), table(second, name), rel_tol=1e-8, abs_tol=1e-10)
