"""These tests add a new file format, which takes one class and one entry in FORMATS."""

import csv
from pathlib import Path

import pytest

from stsjax.cli import options
from stsjax.cli.main import main
from stsjax.io.base import TableFormat
from stsjax.io.cells import spell
from stsjax.io.formats import FORMATS
from stsjax.io.table import Dialect, Row, build_tables

PAIRS = "CARDS\ntext_a ~ text_b ~ label\na cat sat ~ a cat sat ~ \na cat sat ~ prices rose, fast ~ \n"


class Cards(TableFormat):
    title = "index cards"
    suffixes = (".cards",)
    place = "row"

    def recognise(self, file):
        return file.starts_with(b"CARDS\n")

    def read(self, file, size):
        header, *cards = (line.split(" ~ ") for line in file.path.read_text().splitlines()[1:])
        rows = (Row(number, values) for number, values in enumerate(cards, 1))
        return build_tables(rows, {name: name for name in header}, file.source, Dialect(), size)

    def write(self, tables, output, dialect):
        tables = list(tables)
        rows = [tables[0].cells.columns, *(row for table in tables for row in table.cells.rows())]
        output.write(b"CARDS\n" + "".join(" ~ ".join(map(spell, row)) + "\n" for row in rows).encode())


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.setitem(FORMATS, "cards", Cards())
    monkeypatch.chdir(tmp_path)

    def score(content, output):
        Path("in.dat").write_text(content)
        return main(["score", "in.dat", "--features", "light", "-o", output])

    return score


def test_a_new_format_is_read_and_written_by_a_command(score):
    assert score(PAIRS, "out.cards") == score(PAIRS, "out.csv") == 0
    signature, *cards = Path("out.cards").read_text().splitlines()
    assert signature == "CARDS"
    assert [card.split(" ~ ") for card in cards] == list(csv.reader(Path("out.csv").read_text().splitlines()))
    same, other = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert other["text_b"] == "prices rose, fast"
    assert float(same["prediction"]) > float(other["prediction"])


@pytest.mark.parametrize(
    ("content", "output", "words"),
    [
        (PAIRS + "a ~ b ~ high\n", "out.csv", "in.dat, row 3, column 'label'"),
        (PAIRS, "out.doc", ".parquet, .cards."),
        ("%PDF-1.7", "out.csv", "Parquet, index cards."),
    ],
    ids=["place", "suffix", "title"],
)
def test_messages_know_the_new_format(score, capsys, content, output, words):
    assert score(content, output) == 2
    assert words in capsys.readouterr().err


def test_the_help_names_every_format():
    # The help has a list of its own, since it must appear without importing the formats' libraries.
    assert [each.title for each in FORMATS.values() if each.title not in options.FORMATS] == []
