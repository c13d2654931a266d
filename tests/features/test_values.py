import pytest

from stsjax.features.rules.copies import is_near_copy_of_code, is_same_text
from stsjax.features.values import Verdict, compare


def verdict(reference, answer, prompt=""):
    finding = compare(answer, reference, prompt)
    return finding and finding.verdict


@pytest.mark.parametrize(
    ("reference", "answers"),
    [
        ("0.5", ["1/2", "50%", "one half", "x = 0.5", "0.50"]),
        ("10 m/s", ["10 ms-1", "10 ms⁻¹", "36 km/h", "36 kmh-1"]),
        ("20 N m", ["20 Nm", "20 J"]),
        ("5 kg m/s", ["5 Ns", "5 kgms-1"]),
        ("5000 N", ["5 KN", "5 kN"]),
        ("2 gigabits", ["2 Gb"]),
        ("10 Mbit/s", ["10 mbps"]),
        ("200 kcal", ["200 Cal"]),
        ("149597870.7 km", ["1 AU"]),
        ("4200 J/kg/K", ["4200 Jkg-1K-1"]),
        ("10t + 15", ["15 + 10t", "5(2t + 3)"]),
        ("E = 1/2 m v^2", ["E = m v^2 / 2", "0.5mv²"]),
        ("x > 3", ["3 < x", "x is greater than 3"]),
        ("sin(x)^2", ["1 - cos(x)^2"]),
        ("14 July 1789", ["July 14th, 1789", "1789-07-14", "14/07/1789"]),
        ("15:30", ["3:30 pm"]),
        ("No", ["no.", "False", "N"]),
    ],
)
def test_an_equal_value_is_right(reference, answers):
    assert [verdict(reference, answer) for answer in answers] == [Verdict.RIGHT] * len(answers)


@pytest.mark.parametrize(
    ("reference", "answers"),
    [
        ("1945", ["1946", "-1945"]),
        ("5 mW", ["5 MW", "5 kg"]),
        ("10 m/s", ["10 ms", "10 ms-2"]),
        ("10t + 15", ["5(2t + 15)", "10t - 15"]),
        ("y = 3x - 2", ["y = 2x - 3"]),
        ("t >= 0", ["t > 0", "t <= 0", "t >= 1"]),
        ("count = count + 1", ["count == count + 1"]),
        ("14 July 1789", ["14 June 1789", "4 July 1789"]),
        ("Bb", ["bb"]),
        ("D", ["B"]),
        ("True", ["no"]),
    ],
)
def test_another_value_is_wrong(reference, answers):
    assert [verdict(reference, answer) for answer in answers] == [Verdict.WRONG] * len(answers)


@pytest.mark.parametrize(
    ("reference", "answer", "prompt"),
    [
        ("0.15 m", "15 cm", "Convert 15 cm to metres."),
        ("0.15 m", "150 mm", "Convert 15 cm to metres."),
        ("0.15 m", "15 cm", "How long is the pencil, in metres?"),
        ("3", "12/4", "What is 12 divided by 4?"),
        ("2x + 2", "2(x + 1)", "Expand 2(x + 1)."),
        ("(x - 1)(x + 1)", "x*x - 1", "Factorise x^2 - 1."),
        ("3.1416", "3.1", ""),
        ("3.10", "3.1", ""),
        ("9.8", "10", ""),
        ("6.28", "6.29", ""),
        ("15 cm", "15", ""),
        ("5 MB", "5 Mb", ""),
        ("V = IR", "I = V/R", ""),
        ("V = IR", "U = RI", ""),
        ("x = 5", "3x = 15", ""),
        ("i < n", "i <= n - 1", ""),
        ("a = b", "b = a", ""),
        ("2, 7", "7, 2", ""),
        ("2, 7", "7", ""),
        ("3/4/2020", "4/3/2020", ""),
        ("31 BC", "31 BCE", ""),
        ("n!", "n", ""),
        ("No", "N/A", ""),
        ("No", "No, I have no idea", ""),
        ("about 10", "11", ""),
        ("A profit of $200", "A loss of $200", "Calculate the profit/loss"),
        ("Ann has 5", "Tom has 5", "Ann and Tom share 8 sweets. Who has 5?"),
        ("5 km north", "5 km", "A car drives 8 km north and 3 km south. What is its displacement?"),
        ("Until 1914", "From 1914", "When?"),
        ("5 MBps", "5 Mbps", ""),
        ("2.5 x 10^4", "25000", ""),
        ("00001001", "1001", ""),
        ("314 cm²", "314.16 cm²", ""),
        ("0 °C", "273 K", ""),
        ("1226", "1.2 x 10^3", ""),
        ("x - y = 0", "y - x = 0", ""),
        ("x^2/2 + x + C", "(x+1)^2/2 + C", ""),
        ("1914-1918", "1914-18", ""),
        ("AC", "CA", ""),
        ("π", "pi", ""),
        ("5 g", "5 gm", ""),
        ("5 km north", "5 km", "Did it go 5 km north or south?"),
        ("B", "B, the shark", "Which is a mammal? A: shark, B: dolphin"),
    ],
)
def test_what_no_parser_can_settle_is_not_decided(reference, answer, prompt):
    assert verdict(reference, answer, prompt) not in (Verdict.RIGHT, Verdict.WRONG)


def test_the_form_that_a_question_asks_for_is_right():
    assert verdict("0.15 m", "0.15 metres", "Convert 15 cm to metres.") is Verdict.RIGHT
    assert verdict("2x + 2", "2 + 2x", "Expand 2(x + 1).") is Verdict.RIGHT


def test_a_value_may_stand_in_the_questions_words():
    prompt = "When did the war end?"
    assert verdict("It ended in 1918", "in 1918", prompt) is Verdict.RIGHT
    assert verdict("1918", "The war ended in 1981", prompt) is Verdict.WRONG
    assert verdict("1918", "Not in 1918", prompt) is None


@pytest.mark.parametrize(
    ("reference", "answer"),
    [
        ("Water, light and air.", "water,light  and air"),
        ("DNA", "dna"),
        ("count = count + 1", "count=count+1"),
        ("if a:\n    b\nc", "if a:\n\tb\nc"),
    ],
)
def test_spacing_and_the_punctuation_of_prose_leave_a_text_the_same(reference, answer):
    assert is_same_text(answer, reference)


@pytest.mark.parametrize(
    ("reference", "answer"),
    [
        ("items[-1]", "items[:-1]"),
        ("n!", "n"),
        ("7", "7!"),
        ("x = True", "x = true"),
        ("git add .", "git add"),
        ("System.out.println", "system.out.println"),
        ("a <= b", "a < = b"),
        ("print('5')", "print(5)"),
        ("WHERE manager IS NULL", "WHERE manager = NULL"),
        ("if a > b:\n    b\nc", "if a > b:\n    b\n    c"),
    ],
)
def test_a_changed_symbol_makes_a_near_copy(reference, answer):
    assert not is_same_text(answer, reference) and is_near_copy_of_code(answer, reference)


@pytest.mark.parametrize(("reference", "answer"), [("SELECT name, age", "SELECT name age"), ("5 MB", "5 Mb")])
def test_a_comma_or_the_case_of_a_unit_makes_another_text(reference, answer):
    assert not is_same_text(answer, reference)
