import pytest

from stsjax.features import terms
from stsjax.features.pair import Pair
from stsjax.features.preparation import cleaned
from stsjax.flags import Flag
from stsjax.text.markup import plain


@pytest.mark.parametrize(
    ("reference", "spellings"),
    [
        ("0.5", [".5", "1/2", "50%", "0,5", "½", "5e-1", "one out of two", "fifty percent"]),
        ("25000", ["25,000", "25 000", "2.5 x 10^4", "25 thousand"]),
        ("100 °C", ["373.15 K", "212 F", "100 degrees Celsius"]),
        ("9.8 m/s^2", ["9.81 m/s²", "980 cm/s2", "9.8 metres per second squared"]),
        ("90 minutes", ["1 hour 30 minutes", "one and a half hours"]),
        ("x > 3", ["3 < x", "x is greater than 3"]),
        ("E = mc^2", ["E=mc²", "E = m * c**2"]),
    ],
)
def test_an_equal_term_is_spelled_as_the_reference_spells_it(reference, spellings):
    assert [terms.respell(answer, reference) for answer in spellings] == [reference] * len(spellings)


@pytest.mark.parametrize(
    ("reference", "answer", "reason"),
    [
        ("0.5", "0.54", Flag.NUMBER_DIFFERS),
        ("1945", "1946", Flag.NUMBER_DIFFERS),
        ("-8 degrees", "8 degrees", Flag.SIGN_DIFFERS),
        ("5 mW", "5 MW", Flag.UNIT_DIFFERS),
        ("a - b", "b - a", Flag.FORMULA_DIFFERS),
        ("O(n log n)", "O(n^2)", Flag.FORMULA_DIFFERS),
        ("CO", "Co", Flag.CASE_DIFFERS),
        ("C++", "C#", Flag.SYMBOL_DIFFERS),
        ("DNA", "dna", ""),
        ("15 cm", "15", ""),
        ("A well-known rule", "a last-in rule", ""),
    ],
)
def test_a_conflict_is_named(reference, answer, reason):
    assert terms.conflict(terms.respell(answer, reference), reference) == reason


@pytest.mark.parametrize("text", ["9^9^9^9", "1e999", "1/0", "(" * 5000, "1 " * 5000, "5 m**99999"])
def test_no_text_is_evaluated(text):
    assert terms.respell(text, "2 m") == text


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ('<p dir="ltr">less&nbsp;dense than <strong>water</strong><br></p>', "less dense than water"),
        ("CO<sub>2</sub>", "CO2"),
        ("**bold** and `code`", "bold and code"),
        (r"\(x \le 3\)", "x <= 3"),
    ],
)
def test_markup_is_dropped(text, seen):
    assert plain(text) == seen


@pytest.mark.parametrize("text", ["a < b", "List<int>", "a<b and c>d", "the <p> tag", "$5 and $6", "AT&T"])
def test_what_only_looks_like_markup_stays(text):
    assert plain(text) == text


def test_markup_stays_where_the_question_is_about_it():
    pair = Pair("sas", "<b>hello</b>", "<i>hello</i>", "Write hello in bold, in HTML")
    assert cleaned(pair) == pair


def test_case_49_an_equation_from_canvass_editor_is_read_as_its_formula():
    latex = r"\frac{1}{2}mv^{2} &gt; 0"
    picture = f'<p><img class="equation_image" alt="LaTeX: {latex}" data-equation-content="{latex}" /></p>'
    assert plain(picture) == "1/2mv^2 > 0"
