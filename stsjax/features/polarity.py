"""Signs that two English texts with much the same words say opposite things."""

import numpy as np
from jaxtyping import Float

from stsjax.features.words import Words

NEGATIONS = frozenset(
    {
        "not",
        "n't",
        "no",
        "never",
        "none",
        "nothing",
        "nobody",
        "nowhere",
        "neither",
        "nor",
        "cannot",
        "without",
    }
    | {"dont", "doesnt", "didnt", "isnt", "arent", "wasnt", "cant", "wont"}
)
SCOPE = 2  # the content words on either side of a negation

_NEGATIVE_PREFIXES = ("un", "non", "in", "im", "il", "ir", "dis")
_OPPOSITE_PAIRS = """
    first/last before/after early/late begin/end start/end start/stop front/back front/rear head/tail
    top/bottom up/down above/below over/under left/right inside/outside internal/external in/out on/off
    input/output north/south east/west forward/backward previous/next more/less more/few most/least
    many/few high/low large/small big/small great/less long/short wide/narrow fast/slow hot/cold
    heavy/light strong/weak old/new old/young maximum/minimum max/min increase/decrease increase/reduce
    rise/fall raise/lower gain/lose gain/loss win/lose add/remove add/subtract insert/delete push/pull
    push/pop buy/sell import/export send/receive open/close accept/reject allow/forbid include/exclude
    attract/repel absorb/release expand/contract ascending/descending positive/negative true/false
    right/wrong good/bad best/worst better/worse same/different equal/different public/private
    local/global static/dynamic odd/even full/empty present/absent alive/dead success/failure
"""
_OPPOSITES = frozenset(frozenset(pair.split("/")) for pair in _OPPOSITE_PAIRS.split())


def negation_differs(a: Words, b: Words, match: Float[np.ndarray, "a b"]) -> float:
    """If just one text has a negation, how well the other matches the words that it negates; else zero."""
    in_a, in_b = _negations(a), _negations(b)
    if bool(in_a) == bool(in_b):
        return 0.0
    words, places, best = (a, in_a, match.max(axis=1)) if in_a else (b, in_b, match.max(axis=0))
    content = np.flatnonzero([word.is_content and word.word not in NEGATIONS for word in words.tokens])
    scopes = [content[content > place][:SCOPE].tolist() or content[-SCOPE:].tolist() for place in places]
    return max(float(best[scope].mean()) if scope else 1.0 for scope in scopes)


def swaps_opposites(a: Words, b: Words) -> bool:
    """Whether a word gives way to its opposite beside the same neighbour: "last in" and "first in"."""
    only_a, only_b = a.bigrams - b.bigrams, b.bigrams - a.bigrams
    for word, neighbour in ((0, 1), (1, 0)):
        beside: dict[str, list[str]] = {}
        for bigram in only_a:
            beside.setdefault(bigram[neighbour], []).append(bigram[word])
        if any(
            _opposed(bigram[word], other) for bigram in only_b for other in beside.get(bigram[neighbour], ())
        ):
            return True
    return False


def reorders(a: Words, b: Words) -> bool:
    """Whether the texts have the same content words in another order."""
    first, second = ([word.lemma for word in words.tokens if word.is_content] for words in (a, b))
    return first != second and sorted(first) == sorted(second)


def _negations(words: Words) -> list[int]:
    return [place for place, word in enumerate(words.tokens) if word.word in NEGATIONS]


def _opposed(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    negated = len(short) > 3 and long.endswith(short) and long.removesuffix(short) in _NEGATIVE_PREFIXES
    return negated or frozenset((first, second)) in _OPPOSITES
