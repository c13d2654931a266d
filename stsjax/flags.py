"""The reasons to look at a row, and the words in which a user reads them.

Code compares `Flag` members, and caches and model files hold their values. Only `WORDING` is English, so
rewording a flag changes no result.
"""

from enum import StrEnum, auto


class Flag(StrEnum):
    """A reason to review a row. Saved models hold the values, so a member must not be renamed."""

    # The answer gets no prediction.
    UPLOAD = auto()
    PICTURE = auto()
    TOO_LONG = auto()
    NOT_EXPORTED = auto()
    # The features say little about the texts.
    BLANK = auto()
    EMPTY_A = auto()
    EMPTY_B = auto()
    NO_CONTENT_A = auto()
    NO_CONTENT_B = auto()
    TRUNCATED = auto()
    OTHER_LANGUAGE = auto()
    UNKNOWN_CHARACTERS = auto()
    # A parser has compared the texts' values.
    SAME_TEXT = auto()
    EQUAL_VALUE = auto()
    OTHER_FORM = auto()
    REPEATED_VALUE = auto()
    OTHER_PRECISION = auto()
    MISSING_UNIT = auto()
    AMBIGUOUS_NUMBER = auto()
    AMBIGUOUS_UNIT = auto()
    AMBIGUOUS_DATE = auto()
    DATE_MAY_DIFFER = auto()
    FORMULA_MAY_DIFFER = auto()
    OTHER_VALUES = auto()
    TERM_DIFFERS = auto()
    NUMBER_DIFFERS = auto()
    SIGN_DIFFERS = auto()
    UNIT_DIFFERS = auto()
    DATE_DIFFERS = auto()
    FORMULA_DIFFERS = auto()
    SYMBOL_DIFFERS = auto()
    CASE_DIFFERS = auto()
    YES_NO_DIFFERS = auto()
    # The words may overstate how alike the texts are.
    REFUSAL = auto()
    CONTRADICTS = auto()
    MAY_CONTRADICT = auto()
    NEAR_COPY = auto()
    COPIES_QUESTION = auto()
    REORDERED = auto()
    SHUFFLED = auto()
    REVERSED_ROLES = auto()
    NEGATION_DIFFERS = auto()
    OPPOSITE_WORD = auto()
    GIBBERISH = auto()
    UNRELATED = auto()
    UNSUPPORTED = auto()
    KEY_POINT_IN_DOUBT = auto()
    # The model has little to go on.
    UNGUIDED = auto()
    NEW_NODE = auto()
    WIDE_INTERVAL = auto()
    CONSTANT_LABELS = auto()
    DISPUTED = auto()
    NO_VERDICT = auto()
    JUDGE_DISAGREES = auto()
    SLIP = auto()
    UNSURE = auto()
    UNCHECKED = auto()
    # A query's first entry is in doubt.
    NO_ANSWER = auto()
    NEGATED_QUERY = auto()
    OTHER_SUBJECT = auto()


# `{a}` and `{b}` stand for the names of the two texts, and `{detail}` for a flag's detail.
WORDING = {
    Flag.UPLOAD: "the answer is an upload: grade it by hand",
    Flag.PICTURE: "the answer is a picture: grade it by hand",
    Flag.TOO_LONG: "the answer has over 20,000 characters: grade it by hand",
    Flag.NOT_EXPORTED: "the export has no answer to this question: grade it by hand",
    Flag.BLANK: "{b} is empty",
    Flag.EMPTY_A: "{a} is empty",
    Flag.EMPTY_B: "{b} is empty",
    Flag.NO_CONTENT_A: "{a} has no content words",
    Flag.NO_CONTENT_B: "{b} has no content words",
    Flag.TRUNCATED: "only the 2,000 rarest words are matched",
    Flag.OTHER_LANGUAGE: "not in English",
    Flag.UNKNOWN_CHARACTERS: "the texts differ in characters that cannot be read",
    Flag.SAME_TEXT: "same as the reference",
    Flag.EQUAL_VALUE: "equal to the reference",
    Flag.OTHER_FORM: "equals the reference, in another form",
    Flag.REPEATED_VALUE: "repeats a value from the question",
    Flag.OTHER_PRECISION: "is rounded otherwise than the reference",
    Flag.MISSING_UNIT: "only one text gives a unit",
    Flag.AMBIGUOUS_NUMBER: "a number can be read in two ways",
    Flag.AMBIGUOUS_UNIT: "a unit can be read in two ways",
    Flag.AMBIGUOUS_DATE: "a date can be read in two ways",
    Flag.DATE_MAY_DIFFER: "a date or a time may differ",
    Flag.FORMULA_MAY_DIFFER: "a formula may differ",
    Flag.OTHER_VALUES: "lists other values than the reference",
    Flag.TERM_DIFFERS: "a number, a sign or a symbol differs",
    Flag.NUMBER_DIFFERS: "a number differs",
    Flag.SIGN_DIFFERS: "a sign differs",
    Flag.UNIT_DIFFERS: "a unit differs",
    Flag.DATE_DIFFERS: "a date differs",
    Flag.FORMULA_DIFFERS: "a formula differs",
    Flag.SYMBOL_DIFFERS: "a symbol differs",
    Flag.CASE_DIFFERS: "a symbol's case differs",
    Flag.YES_NO_DIFFERS: "contradicts the reference",
    Flag.REFUSAL: "gives no answer",
    Flag.CONTRADICTS: "contradicts the reference",
    Flag.MAY_CONTRADICT: "may contradict the reference",
    Flag.NEAR_COPY: "differs slightly from the reference's code or symbols",
    Flag.COPIES_QUESTION: "copies the question",
    Flag.REORDERED: "same words in another order",
    Flag.SHUFFLED: "the reference's words in another order",
    Flag.REVERSED_ROLES: "roles may be reversed",
    Flag.NEGATION_DIFFERS: "negation differs",
    Flag.OPPOSITE_WORD: "a word is swapped for its opposite",
    Flag.GIBBERISH: "may be gibberish",
    Flag.UNRELATED: "unrelated to the question",
    Flag.UNSUPPORTED: "adds to the reference, or changes it",
    Flag.KEY_POINT_IN_DOUBT: "a key point is in doubt",
    Flag.UNGUIDED: "no reference and no labels",
    Flag.NEW_NODE: "new {detail}: predicted from its parent",
    Flag.WIDE_INTERVAL: "wide interval",
    Flag.CONSTANT_LABELS: "every label so far is the same",
    Flag.DISPUTED: "the same answer was given different grades",
    Flag.NO_VERDICT: "the judge gave no verdict",
    Flag.JUDGE_DISAGREES: "the judge and the other features disagree sharply",
    Flag.SLIP: "your grade may be a slip: nearly the same answer got {detail}",
    Flag.UNSURE: "could be {detail}",
    Flag.UNCHECKED: "probably {detail}, but too few random checks vouch for it",
    Flag.NO_ANSWER: "no answer",
    Flag.NEGATED_QUERY: "negated",
    Flag.OTHER_SUBJECT: "other subject",
}

# A row with one of these flags gets no prediction, and is left to the instructor.
UNGRADABLE = (Flag.UPLOAD, Flag.PICTURE, Flag.TOO_LONG, Flag.NOT_EXPORTED)
# The features cannot read a pair with one of these flags.
UNREADABLE = (Flag.OTHER_LANGUAGE, Flag.UNKNOWN_CHARACTERS)
# These flags say that an answer has another value than its reference.
WRONG_VALUE = (
    *(Flag.NUMBER_DIFFERS, Flag.SIGN_DIFFERS, Flag.UNIT_DIFFERS, Flag.DATE_DIFFERS),
    *(Flag.FORMULA_DIFFERS, Flag.SYMBOL_DIFFERS, Flag.CASE_DIFFERS, Flag.YES_NO_DIFFERS),
)
# These flags say that an answer is just a value, which the parsers cannot settle.
UNSETTLED_VALUE = (
    *(
        Flag.OTHER_PRECISION,
        Flag.MISSING_UNIT,
        Flag.AMBIGUOUS_NUMBER,
        Flag.AMBIGUOUS_UNIT,
        Flag.AMBIGUOUS_DATE,
    ),
    *(Flag.DATE_MAY_DIFFER, Flag.FORMULA_MAY_DIFFER, Flag.OTHER_VALUES),
)
# In a graded sheet, these flags name the values or the words that differ from the reference's.
ABOUT_VALUES = (
    *WRONG_VALUE[:-1],
    *UNSETTLED_VALUE,
    *(Flag.OTHER_FORM, Flag.REPEATED_VALUE, Flag.TERM_DIFFERS, Flag.NEAR_COPY),
)
ABOUT_WORDS = (
    *(Flag.YES_NO_DIFFERS, Flag.CONTRADICTS, Flag.MAY_CONTRADICT, Flag.NEGATION_DIFFERS),
    *(Flag.OPPOSITE_WORD, Flag.UNSUPPORTED),
)
# These flags say that the model is unsure, which a row's risk states more exactly.
STATED_BY_RISK = (Flag.WIDE_INTERVAL, Flag.NEW_NODE, Flag.NO_VERDICT)
# These flags only suspect that an answer deserves the lowest grade, so that grade settles them.
SETTLED_BY_LOWEST = (
    Flag.JUDGE_DISAGREES,
    *(Flag.MAY_CONTRADICT, Flag.COPIES_QUESTION, Flag.REORDERED, Flag.SHUFFLED, Flag.REVERSED_ROLES),
    *(Flag.NEGATION_DIFFERS, Flag.OPPOSITE_WORD, Flag.GIBBERISH, Flag.UNRELATED, Flag.UNSUPPORTED),
)


def describe(flag: str, detail: str = "", a: str = "text_a", b: str = "text_b") -> str:
    """Return a flag's wording. Any other text, such as a reason from a user's feature set, stays as it is."""
    if flag not in WORDING:
        return flag
    wording = WORDING[Flag(flag)]
    return (f"{wording} ({{detail}})" if detail and "{detail}" not in wording else wording).format(
        a=a, b=b, detail=detail
    )
