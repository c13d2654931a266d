import numpy as np
import polars as pl
import pytest

from stsjax import Scorer
from stsjax.data.example import example


def simulate(domains, rows, seed=0, noise=0.05):
    """Labels in [0, 1] from two numeric columns, whose weights differ a little by domain."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(len(domains) * rows, 2))
    slope = np.repeat(0.4 + 0.05 * np.arange(len(domains)), rows)
    label = 0.2 + slope * x[:, 0] + 0.1 * x[:, 1] + noise * rng.normal(size=len(x))
    columns = {"domain": np.repeat(domains, rows), "u": x[:, 0], "v": x[:, 1], "label": label.clip(0, 1)}
    return pl.DataFrame(columns)


@pytest.fixture(scope="session")
def numbers():
    return simulate(["news", "forum", "tweets"], 40)


@pytest.fixture(scope="session")
def numeric(numbers):
    return Scorer(features=["u", "v"], prior="paper", label_range=(0, 1)).fit(numbers)


@pytest.fixture(scope="session")
def answers():
    """Four questions of twelve answers, of which every other one is graded."""
    table = example().filter(task="sas").select("prompt", "text_a", "text_b", truth="label").head(48)
    return table.with_columns(label=pl.when(pl.int_range(48) % 2 == 0).then("truth"))


@pytest.fixture(scope="session")
def grader(answers):
    return Scorer(task="sas", features="light", label_range=(0, 5)).fit(answers)
