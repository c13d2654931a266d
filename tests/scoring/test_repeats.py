import polars as pl
import pytest

from stsjax.grading.repeats import sameness


@pytest.mark.parametrize(
    ("first", "second", "are_same"),
    [
        ("A stack  of plates", "a STACK of plates ", True),
        ("DNA", "dna", True),
        ("<p>It floats</p>", "it floats", True),
        ("CO", "Co", False),
        ("The carrier is Bb", "the carrier is bb", False),
        ("5 mW", "5 MW", False),
        ("<p></p>", "", False),
    ],
)
def test_case_tells_answers_apart_only_in_symbols(first, second, are_same):
    pairs = pl.DataFrame({"task": "sas", "prompt": "", "text_a": "x", "text_b": [first, second]})
    assert (sameness(pairs, []).n_unique() == 1) == are_same
