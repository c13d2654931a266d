"""Signs that two English texts with much the same words say opposite things."""

from collections import Counter, defaultdict
from functools import lru_cache
from itertools import chain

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
SCOPE = 2  # A negation governs this many content words after it, or before it if none follow.
SCOPE_MATCH = 0.75  # the mean match above which the other text has those words too

_ARTICLES = ("a", "an", "the")
_NEGATIVE_PREFIXES = ("un", "non", "in", "im", "il", "ir", "dis")
# These are lemmas.
_OPPOSITE_PAIRS = """
    first/last before/after early/late begin/end start/end start/stop front/back front/rear head/tail
    top/bottom up/down above/below over/under left/right inside/outside internal/external in/out on/off
    input/output north/south east/west forward/backward previous/next more/less more/few
    many/few high/low large/small big/small great/less long/short wide/narrow fast/slow hot/cold
    heavy/light strong/weak old/new old/young maximum/minimum max/min increase/decrease increase/reduce
    rise/fall raise/lower gain/lose gain/loss win/lose add/remove add/subtract insert/delete push/pull
    push/pop buy/sell import/export send/receive open/close accept/reject allow/forbid include/exclude
    attract/repel absorb/release expand/contract ascend/descend positive/negative true/false
    right/wrong good/bad same/different equal/different public/private
    local/global static/dynamic odd/even full/empty present/absent alive/dead success/failure
"""
OPPOSITES = frozenset(frozenset(pair.split("/")) for pair in _OPPOSITE_PAIRS.split())
_LISTED = {
    word: [other for pair in OPPOSITES if word in pair for other in pair - {word}]
    for word in chain.from_iterable(OPPOSITES)
}


def negation_differs(a: Words, b: Words, match: Float[np.ndarray, "a b"]) -> bool:
    """Say whether only one text has a negation, and the other matches the words that it negates."""
    in_a, in_b = _negations(a), _negations(b)
    if bool(in_a) == bool(in_b) or not match.size:
        return False
    words, places, best = (a, in_a, match.max(axis=1)) if in_a else (b, in_b, match.max(axis=0))
    content = np.flatnonzero([word.is_content and word.word not in NEGATIONS for word in words.tokens])
    scopes = (content[content > place][:SCOPE].tolist() or content[-SCOPE:].tolist() for place in places)
    return any(not scope or best[scope].mean() > SCOPE_MATCH for scope in scopes)


def swaps_opposites(a: Words, b: Words) -> bool:
    """Say whether a word is replaced by its antonym beside the same neighbour: "last in" and "first in"."""
    if not (has_opposite(a, b) or has_opposite(b, a)):
        return False
    counts_a, counts_b = Counter(a.lemmas), Counter(b.lemmas)
    lost, gained = counts_a - counts_b, counts_b - counts_a
    for word, neighbour in ((0, 1), (1, 0)):
        lost_beside = defaultdict(list)
        for bigram in a.bigrams - b.bigrams:
            if bigram[word] in lost:
                lost_beside[bigram[neighbour]].append(bigram[word])
        for bigram in b.bigrams - a.bigrams:
            if bigram[word] in gained and any(
                are_opposites(bigram[word], old) for old in lost_beside[bigram[neighbour]]
            ):
                return True
    return False


def reorders(a: Words, b: Words) -> bool:
    """Say whether the texts have the same words in another order, other than the items of a list."""
    if set(a.lemmas).symmetric_difference(b.lemmas).difference(_ARTICLES):
        return False
    first, second = ([lemma for lemma in words.lemmas if lemma not in _ARTICLES] for words in (a, b))
    if first == second or sorted(first) != sorted(second):
        return False
    moved = [place for place in range(len(first)) if first[place] != second[place]]
    return {"and", "or"}.isdisjoint(first[moved[0] : moved[-1] + 1])


def _negations(words: Words) -> list[int]:
    return [place for place, word in enumerate(words.tokens) if word.word in NEGATIONS]


def has_opposite(a: Words, b: Words) -> bool:
    """Say whether `b` has the opposite of one of `a`'s words."""
    return not set(b.lemmas).isdisjoint(chain.from_iterable(map(_opposites, a.lemmas)))


def are_opposites(first: str, second: str) -> bool:
    return second in _opposites(first) or first in _opposites(second)


@lru_cache(maxsize=1 << 16)
def _opposites(lemma: str) -> tuple[str, ...]:
    """Return a lemma's antonyms: those in `OPPOSITES`, and the lemma without its negative prefix."""
    stems = (lemma.removeprefix(prefix) for prefix in _NEGATIVE_PREFIXES if lemma.startswith(prefix))
    return *_LISTED.get(lemma, ()), *(stem for stem in stems if len(stem) > 3)
