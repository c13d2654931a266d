"""Saving a model harms nothing that was there."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save

import stsjax

NO_MODELS = {
    "a sheet": b"id,grade\n1,5\n",
    "another's weights": save({"w": np.zeros(3)}, {"format": "pt"}),
    "weights without metadata": save({"stsjax": np.zeros(3)}),
}


@pytest.mark.parametrize("content", NO_MODELS.values(), ids=NO_MODELS)
@pytest.mark.parametrize("line", ["fit long.csv --range 0 5 -o", "rank long.csv key.csv -o out.csv --save"])
def test_a_file_that_is_no_model_is_not_replaced(command, line, content):
    Path("other.csv").write_bytes(content)
    assert "other.csv exists, and is not a stsjax model" in command(f"{line} other.csv", code=2).err
    assert Path("other.csv").read_bytes() == content


@pytest.mark.parametrize("kept", [None, -100, 40, 0], ids=["whole", "arrays cut", "header cut", "empty"])
def test_a_model_is_replaced_even_if_it_is_damaged(command, long_model, kept):
    Path("my.model").write_bytes(long_model.read_bytes()[:kept])
    command("fit long.csv --range 0 5 -o my.model")
    assert repr(stsjax.load("my.model")) == repr(stsjax.load(long_model))


def test_a_model_is_saved_in_the_home_folder(long_model, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    scorer = stsjax.load(long_model)
    scorer.save("~/m")
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert repr(stsjax.load(tmp_path / "home" / "m")) == repr(scorer)
