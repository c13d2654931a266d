"""This module runs every rule-based text parser, for the property test and `scripts/fuzz_readers.py`."""

from stsjax.features import terms, values
from stsjax.features.rules import copies
from stsjax.text.dates import read_date
from stsjax.text.markup import is_about_markup, plain

# Text made of these pieces reaches further into the parsers than random characters do.
_PIECES = r"""
    0 1 2 9 10 999 0.0 ,000 . , ６ ０ ٣ ² ⁻ ⁰ ½ ⅟ - − + / ⁄ * × ^ ** e e-999 e999 x10^ ( ) = < >= != : % $ ° !
    one thırd third half zero a and point out of in over minus hundred trillion ſix per square cubed İ
    m s kg K °C deg MDB dB mol Nm ms Gb Ω µ h x y log sqrt sin pi is than July pm UTC T th No
    <p> </p> <img <sup> data-equation-content=" " > &amp; &#0; &#x110000; <!-- --> \( \) \frac{ } ` $$
"""
PIECES = (" ", " ", " ", "  ", "\n", "\x00", "\N{KELVIN SIGN}", *_PIECES.split())


def read_all(answer, reference, prompt=""):
    for text in (answer, reference):
        is_about_markup(text)
        read_date(text)
    answer, reference = plain(answer), plain(reference)
    terms.conflict(terms.respell(answer, reference), reference, prompt)
    copies.is_near_copy_of_code(answer, reference)
    return copies.is_same_text(answer, reference), values.compare(answer, reference, prompt)
