import shlex
from pathlib import Path
from typing import NamedTuple

import pytest

from stsjax.cli.main import main
from tests.cli.sheets import KEY, LONG, WIDE, as_csv


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds long.csv, wide.csv and key.csv, and check its exit code."""
    monkeypatch.chdir(tmp_path)
    for name, text in {"long.csv": as_csv(LONG), "wide.csv": WIDE, "key.csv": KEY}.items():
        Path(name).write_text(text, encoding="utf-8")

    def command(line, code=0):
        arguments = shlex.split(line)
        if arguments[0] != "report" and not {"--features", "--model", "--update"} & set(arguments):
            arguments += ["--features", "light"]
        capsys.readouterr()
        outcome = Outcome(main(arguments), *capsys.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return command


@pytest.fixture(scope="session")
def long_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "long.csv").write_text(as_csv(LONG), encoding="utf-8")
    arguments = [
        "fit",
        folder / "long.csv",
        "--range",
        0,
        5,
        "--features",
        "light",
        "-o",
        folder / "long.model",
    ]
    assert main(list(map(str, arguments))) == 0
    return folder / "long.model"
