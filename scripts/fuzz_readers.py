"""Fuzz the readers of numbers, units, formulas, dates and markup, none of which may raise.

pip install atheris
python -m scripts.fuzz_readers -max_total_time=600
"""

import sys

import atheris

with atheris.instrument_imports(include=["stsjax.text", "stsjax.features"]):
    from tests.text.readers import PIECES, read_all


def read_one(data: bytes) -> None:
    """Read the bytes as three texts, whose lowest characters stand for pieces of formulas and markup."""
    texts = (*data.split(b"\xff", 2), b"", b"")[:3]
    read_all(*(text.decode(errors="ignore").translate(dict(enumerate(PIECES))) for text in texts))


if __name__ == "__main__":
    atheris.Setup(sys.argv, read_one)
    atheris.Fuzz()
