"""A monolingual word aligner, after Sultan, Bethard and Sumner (2014).

Two tokens are candidates if they share a word or a lemma, or are content words that paraphrase each other.
Content words are linked first, by a weighted sum of their own similarity and that of their contexts. Stop
words and punctuation mean little alone, so they follow where the links around them agree. Links are one to
one, and the best are taken first.
"""

from bisect import bisect
from collections import Counter, defaultdict
from typing import NamedTuple

from stsjax.features.paraphrases import Paraphrases
from stsjax.text.tokens import Sentence

Link = tuple[int, int]  # a token's index in the first text, and one in the second
Similarities = dict[int, dict[int, float]]  # by the index in the first text, then in the second

WINDOW = 3
MAX_REPEATS = 8  # the occurrences of one word that a token is compared with, which keeps the work linear


class Weights(NamedTuple):
    """The coefficients of the aligner's scores. `scripts/tune_aligner.py` fitted the defaults."""

    # Content words. Sharing a word or a lemma is a similarity of 1, and needs no context.
    paraphrase: float = 0.7  # the similarity of two paraphrases
    run: float = 0.2  # for each token of an identical run around the two
    window: float = 0.45  # for the similarity of the content words nearby
    dependency: float = 0.25  # for the similarity of the content words one arc away
    threshold: float = 0.8  # the score that two paraphrases need
    # Stop words and punctuation, which need a score of 1.
    stop_run: float = 0.3
    stop_before: float = 1.5  # for the nearest link to the left, divided by its distance
    stop_after: float = 2.6  # for the nearest link to the right, divided by its distance
    stop_dependency: float = 0.75  # for a link one arc away
    stop_inflected: float = -0.6  # for sharing only the lemma


TUNED = Weights()


def align(
    a: Sentence, b: Sentence, paraphrases: Paraphrases | None = None, weights: Weights = TUNED
) -> list[Link]:
    """Link the tokens of two texts that mean the same, in the order of the first text."""
    content = align_content(a, b, paraphrases, weights)
    return sorted(content + _align_stop_words(a, b, content, weights))


def align_content(
    a: Sentence, b: Sentence, paraphrases: Paraphrases | None = None, weights: Weights = TUNED
) -> list[Link]:
    """Return the links between content words, which are the first stage of `align`."""
    similar = _candidates(a, b, paraphrases or {}, weights.paraphrase, content=True)
    # A candidate with no rival for either of its tokens needs no look at its context.
    claims = Counter([j for partners in similar.values() for j in partners])
    settled, contested = [], []
    for i, partners in similar.items():
        for j, similarity in partners.items():
            if len(partners) == claims[j] == 1 and (similarity == 1 or similarity >= weights.threshold):
                settled.append((i, j))
            else:
                contested.append((i, j))
    if not contested:
        return settled
    arcs_a, arcs_b, scores = _arcs(a), _arcs(b), {}
    for i, j in contested:
        score = (
            similar[i][j]
            + weights.run * _run(a, b, i, j)
            + weights.window * _mean_similarity(similar, _window(a, i), _window(b, j))
            + weights.dependency * _mean_similarity(similar, arcs_a[i], arcs_b[j])
        )
        if similar[i][j] == 1 or score >= weights.threshold:
            scores[i, j] = score
    return sorted(settled + _best_first(scores))


def _align_stop_words(a: Sentence, b: Sentence, content: list[Link], weights: Weights) -> list[Link]:
    partner, arcs_a, arcs_b, scores = dict(content), _arcs(a), _arcs(b), {}
    for i, partners in _candidates(a, b, {}, 0, content=False).items():
        place = bisect(content, (i, 0))
        before, after = content[max(place - 1, 0) : place], content[place : place + 1]
        for j in partners:
            score = (
                weights.stop_run * _run(a, b, i, j)
                + weights.stop_before * sum(2 / (i - k + j - m) for k, m in before if m < j)
                + weights.stop_after * sum(2 / (k - i + m - j) for k, m in after if m > j)
                + weights.stop_dependency * any(partner.get(k) in arcs_b[j] for k in arcs_a[i])
                + weights.stop_inflected * (a[i].word != b[j].word)
                + (i + 1 == len(a) and j + 1 == len(b))  # the texts' last tokens need no other support
            )
            if score >= 1:
                scores[i, j] = score
    return _best_first(scores)


def _candidates(
    a: Sentence, b: Sentence, paraphrases: Paraphrases, paraphrase_similarity: float, *, content: bool
) -> Similarities:
    """Return the similarities of the candidate links among content words, or among the other tokens."""
    places = defaultdict(list)
    for j, token in enumerate(b):
        if token.is_content == content:
            places[token.word].append(j)
            if token.lemma != token.word:
                places[token.lemma].append(j)
    forms_b = set(places)
    similar: Similarities = {}
    repeats: dict[str, int] = {}
    for i, token in enumerate(a):
        if token.is_content != content:
            continue
        forms = (token.word,) if token.word == token.lemma else (token.word, token.lemma)
        matches = [
            (other, paraphrase_similarity)
            for form in forms
            for other in forms_b.intersection(paraphrases.get(form, ()))
        ]
        matches += [(form, 1.0) for form in forms if form in forms_b]
        if matches:
            # The nth occurrence of a word is compared with those around the nth in the other text.
            nth = repeats[token.lemma] = repeats.get(token.lemma, -1) + 1
            start = max(nth - MAX_REPEATS // 2, 0)
            similar[i] = {
                j: similarity
                for form, similarity in matches
                for j in places[form][: start + MAX_REPEATS][-MAX_REPEATS:]
            }
    return similar


def _run(a: Sentence, b: Sentence, i: int, j: int) -> int:
    """Count the consecutive identical lemmas on both sides of a candidate link, within the window."""
    length = 0
    for step, room in ((-1, min(i, j)), (1, min(len(a) - i, len(b) - j) - 1)):
        for distance in range(1, min(room, WINDOW) + 1):
            if a[i + step * distance].lemma != b[j + step * distance].lemma:
                break
            length += 1
    return length


def _window(sentence: Sentence, i: int) -> set[int]:
    """Return the indices of the content words within `WINDOW` tokens of token `i`."""
    nearby = range(max(i - WINDOW, 0), min(i + WINDOW + 1, len(sentence)))
    return {k for k in nearby if k != i and sentence[k].is_content}


def _arcs(sentence: Sentence) -> dict[int, set[int]]:
    """Return, for each token, the content words among its syntactic head and its dependents."""
    neighbours = defaultdict(set)
    for i, token in enumerate(sentence):
        if token.head >= 0:
            if sentence[token.head].is_content:
                neighbours[i].add(token.head)
            if token.is_content:
                neighbours[token.head].add(i)
    return neighbours


def _mean_similarity(similar: Similarities, context_a: set[int], context_b: set[int]) -> float:
    """Return the mean similarity per word of two contexts, which is 1 if they match one to one."""
    total = sum(value for i in context_a for j, value in similar.get(i, {}).items() if j in context_b)
    return 2 * total / (len(context_a) + len(context_b)) if total else 0.0


def _best_first(scores: dict[Link, float]) -> list[Link]:
    """Choose one-to-one links greedily, highest score first. Ties go to the earlier tokens."""
    partner: dict[int, int] = {}
    taken = set()
    for i, j in sorted(scores, key=lambda link: (-round(scores[link], 9), link)):
        if i not in partner and j not in taken:
            partner[i] = j
            taken.add(j)
    return list(partner.items())
