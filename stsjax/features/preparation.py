"""Normalise a pair: remove its markup, and spell equal terms alike.

An encoder does not know that 0.15 m is 15 cm. So the answer's "0.15 m" becomes the reference's "15 cm" before
any model reads it. Other text is untouched.
"""

from functools import lru_cache

from stsjax.features import terms
from stsjax.features.pair import Pair
from stsjax.features.values import Verdict, compare
from stsjax.text.markup import is_about_markup, plain

_is_about_markup = lru_cache(maxsize=1 << 10)(is_about_markup)


def cleaned(pair: Pair) -> Pair:
    """Remove a pair's markup, unless the question is about markup."""
    about_markup = pair.traits.has_prompt and any(map(_is_about_markup, (pair.prompt, pair.text_a)))
    a, b = (plain(text, about_markup=about_markup) for text in (pair.text_a, pair.text_b))
    return Pair(pair.task, a, b, plain(pair.prompt))


@lru_cache(maxsize=1 << 12)
def prepared(pair: Pair) -> Pair:
    """Clean a pair, and spell `text_b`'s terms as `text_a` does.

    A candidate to be ranked stays as it is, and so does an answer that only repeats its question's value.
    """
    pair = cleaned(pair)
    if pair.traits.symmetric and pair.text_b < pair.text_a:  # The result must not depend on the order.
        return pair._replace(text_a=terms.respell(pair.text_a, pair.text_b))
    finding = compare(pair.text_b, pair.text_a, pair.prompt) if pair.traits.has_prompt else None
    if pair.traits.ranked or (finding and finding.verdict is Verdict.REPEATED):
        return pair
    if finding and finding.verdict is Verdict.EQUIVALENT:
        return pair._replace(text_b=pair.text_a)
    return pair._replace(text_b=terms.respell(pair.text_b, pair.text_a))
