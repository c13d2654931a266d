from hypothesis import example, given, settings
from hypothesis import strategies as st

from stsjax.features.values import Verdict
from tests.text.readers import PIECES, read_all

TEXTS = st.text(max_size=30) | st.lists(st.sampled_from(PIECES) | st.characters(), max_size=10).map("".join)


@settings(max_examples=1500)
@given(TEXTS, TEXTS, TEXTS)
@example("６/０", "3", "")
@example("one thırd", "one third", "")
@example("1MDB", "4 billion", "")
@example("0e999", "1 m", "")
def test_case_43_no_text_makes_a_reader_raise_or_differ_from_itself(answer, reference, prompt):
    read_all(answer, reference, prompt)
    is_same, finding = read_all(answer, answer, prompt)
    assert is_same or finding is None or finding.verdict is not Verdict.WRONG
