"""Detect two things that change places between a reference and an answer, as in "cancer causes smoking"."""

from itertools import combinations

from stsjax.features.words import Words
from stsjax.text.tokens import Token

MAX_WORDS = 24  # in longer texts, the order of words says little of their roles
VERB_PHRASE = 4  # the most words between a subject and its object

# Prepositions that mark a semantic role. Those that mark the same role map to one name.
_ROLES = dict.fromkeys(("to", "into", "onto", "toward", "towards"), "to")
_ROLES |= {name: name for name in ("from", "than", "of", "by", "for", "in", "on", "with")}


def are_reversed(reference: Words, answer: Words) -> bool:
    """Say whether two words swap their prepositions, or their places around a verb."""
    if max(len(reference.tokens), len(answer.tokens)) > MAX_WORDS:
        return False
    first, second = _active(reference), _active(answer)
    a, b = ([word.lemma for word in tokens] for tokens in (first, second))
    if any(b == [*a[at + 1 :], a[at], *a[:at]] != a for at in range(1, len(a) - 1) if first[at].is_content):
        return True
    places_a, places_b = _places(first), _places(second)
    for x, y in combinations([lemma for lemma in places_a if lemma in places_b], 2):
        of_x, of_y = ((_role(first, places_a[each]), _role(second, places_b[each])) for each in (x, y))
        if all(of_x) and of_x != of_y == of_x[::-1]:
            return True
        links = first[places_a[x] + 1 : places_a[y]], second[places_b[y] + 1 : places_b[x]]
        if all(map(_is_verb_phrase, links)):
            lemmas = [[word.lemma for word in link] for link in links]
            if (of_x == of_y[::-1] and lemmas[0] == lemmas[1]) or (x, y) == _ends(places_a) == _ends(
                places_b
            )[::-1]:
                return True
    return False


def _active(words: Words) -> list[Token]:
    """Drop the articles, and turn a passive round: "B is caused by A" gives "A caused B"."""
    tokens = [word for word in words.tokens if word.word not in ("a", "an", "the")]
    for by in (place for place, word in enumerate(tokens) if word.lemma == "by"):
        for be in range(by - 2, max(by - 1 - VERB_PHRASE, 0), -1):
            if tokens[be].lemma in ("be", "get") and tokens[be + 1].word != tokens[be + 1].lemma:
                return tokens[by + 1 :] + tokens[be + 1 : by] + tokens[:be]
    return tokens


def _places(tokens: list[Token]) -> dict[str, int]:
    """Return the place of each content word that occurs just once."""
    lemmas = [word.lemma for word in tokens]
    return {
        word.lemma: at for at, word in enumerate(tokens) if word.is_content and lemmas.count(word.lemma) == 1
    }


def _role(tokens: list[Token], place: int) -> str:
    """Return the preposition that governs a word, across at most one other content word."""
    before = tokens[max(place - 2, 0) : place]
    if len(before) > 1 and before[-1].is_content and before[-1].word not in _ROLES:
        before = before[:1]
    return _ROLES.get(before[-1].word, "") if before else ""


def _is_verb_phrase(between: list[Token]) -> bool:
    """Say whether the words between two nouns could be a verb phrase, and are not part of a list."""
    is_list = any(word.word in ("and", "or", "nor") for word in between)
    return any(word.is_content for word in between) and len(between) <= VERB_PHRASE and not is_list


def _ends(places: dict[str, int]) -> tuple[str, str]:
    return next(iter(places)), next(reversed(places))
