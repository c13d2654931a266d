"""Match two texts word by word, and compute the columns that `light` and `encoder` share."""

from collections.abc import Set
from math import prod

import numpy as np
from jaxtyping import Float

from stsjax.features import polarity
from stsjax.features.answer_type import answer_type
from stsjax.features.reader import Text
from stsjax.features.words import Words
from stsjax.tasks import Task

SYNONYM = 0.55  # the similarity from which two words match in full

# An answer earns little by repeating its question, the prompt.
REPEAT = 0.8  # a word at least this similar to a word of the prompt counts as a repeat
REPEAT_WEIGHT = 0.02  # a repeat's weight is multiplied by this
ECHO_SIMILARITY = 0.5  # multiplies the similarity of an answer's repeat to a reference word that is no repeat
OWN_WEIGHT = 0.3  # an answer whose words weigh less than this in all has its precision scaled down
# The typical cosine of a reference and its prompt. It is subtracted, so that a missing prompt gives 0.
USUAL_PROMPT_COSINE = 0.5

# An unbounded amount x is mapped to x / (x + half). These are the values of `half`.
HALF_WEIGHT = 2
HALF_LENGTH = 10  # in words
NUMBER_SCALE = 8  # `number_mismatch` is tanh(count / NUMBER_SCALE)
CHANGED_NUMBER = float(np.tanh(4 / NUMBER_SCALE))  # `number_mismatch` for one replaced number

# A matrix of values from 0 to 1, with a row for each word of one text and a column for each of the other.
Grid = Float[np.ndarray, "a b"]


class Comparison:
    """The similarities of all word pairs of two texts. docs/reference/features.md defines the columns.

    Args:
        task: If it is symmetric, no column depends on the order of the texts.
        a: The reference answer, the question to be answered, or either text.
        b: The answer, the candidate, or the other text.
        prompt: The question that `a` and `b` both answer, or a blank text.
        chance: The cosine of unrelated words' vectors. Similarity is (cosine - chance) / (1 - chance).
    """

    def __init__(self, task: Task, a: Text, b: Text, prompt: Text, chance: float = 0.0) -> None:
        self.task, self.a, self.b, self.prompt, self.chance = task, a, b, prompt, chance
        self.weights_a, self.weights_b = self._weights(a), self._weights(b)
        self.totals = self.weights_a.sum(), self.weights_b.sum()
        static = _clipped(a.static_vectors @ b.static_vectors.T, a.words, b.words)
        self.static_match = _match(static)
        is_static = a.word_vectors is a.static_vectors and not chance
        self.similarity = static if is_static else self._similarity(a, b)
        if asked := set(prompt.words.lemmas):
            new = np.array([lemma not in asked for lemma in a.words.lemmas], bool)
            echoed = np.array([lemma in asked for lemma in b.words.lemmas], bool)
            self.similarity[new[:, None] & echoed] *= ECHO_SIMILARITY
        self.best_a, self.best_b = _best(self.similarity)
        # equals self.shares(self.match)
        self.matched = self._shares(_match(self.best_a), _match(self.best_b))
        self.is_negated = polarity.negation_differs(a.words, b.words, self.static_match)
        self.is_opposed = polarity.swaps_opposites(a.words, b.words)

    @property
    def match(self) -> Grid:
        return _match(self.similarity)

    def columns(self) -> dict[str, float]:
        a, b, prompt = self.a.words, self.b.words, self.prompt.words
        # The part of each word's weight that the other text leaves unmatched.
        gaps_a, gaps_b = self.weights_a * (1 - self.best_a), self.weights_b * (1 - self.best_b)
        missing, added, length = gaps_a.sum(), gaps_b.max(initial=0), float(len(b.tokens))
        if self.task.symmetric:
            missing, added = min(missing, gaps_b.sum()), max(added, gaps_a.max(initial=0))
            length = (len(a.tokens) + length) / 2
        # A negation is weighted by the texts' overlap, since it matters only if they otherwise agree.
        is_reversed = self.is_negated or self.is_opposed
        likeness = prod(self._shares(self.best_a, self.best_b)) if is_reversed else 0.0
        prompt_cosine = self.a.vector @ self.prompt.vector if prompt.tokens else USUAL_PROMPT_COSINE
        return {
            "cosine": float(self.a.vector @ self.b.vector),
            "recall": self._shares(lenient(_match(self.best_a)), lenient(_match(self.best_b)))[0],
            "precision": self.matched[1] * self._originality(),
            "alignment": self._alignment(),
            "missing": _saturate(missing, half=HALF_WEIGHT),
            "added": float(added),
            "word_bigrams": self._overlap(a.bigrams, b.bigrams, prompt.bigrams),
            "character_grams": self._overlap(a.character_grams, b.character_grams, prompt.character_grams),
            "number_mismatch": self._number_mismatch(),
            "negation_mismatch": likeness,
            "length": _saturate(length, half=HALF_LENGTH),
            "prompt_cosine": float(prompt_cosine - USUAL_PROMPT_COSINE),
            "answer_type": answer_type(a, b, self.match) if self.task.ranked else 0.0,
        }

    def shares(self, grid: Grid) -> tuple[float, float]:
        """Return the weighted shares of `a` and of `b` that are matched, sorted if the task is symmetric."""
        return self._shares(*_best(grid))

    def unmatched_numbers(self) -> tuple[int, int]:
        """Count, for each text, the numbers that occur in neither the other text nor the prompt."""
        a, b, asked = self.a.words.numbers, self.b.words.numbers, self.prompt.words.numbers
        return len(a - b - asked), len(b - a - asked)

    def _shares(self, best_a: np.ndarray, best_b: np.ndarray) -> tuple[float, float]:
        recall = _mean(best_a, self.weights_a, self.totals[0])
        precision = _mean(best_b, self.weights_b, self.totals[1])
        return (precision, recall) if self.task.symmetric and precision < recall else (recall, precision)

    def _similarity(self, first: Text, second: Text) -> Grid:
        cosines = first.word_vectors @ second.word_vectors.T
        return _clipped((cosines - self.chance) / (1 - self.chance), first.words, second.words)

    def _weights(self, text: Text) -> Float[np.ndarray, " word"]:
        """Return the words' weights, each reduced in proportion to its similarity to the prompt."""
        if not self.prompt.words.tokens:
            return text.words.weights
        repeats = np.minimum(self._similarity(text, self.prompt).max(axis=1) / REPEAT, 1)
        return text.words.weights * (1 - (1 - REPEAT_WEIGHT) * repeats)

    def _originality(self) -> float:
        """Return a factor near zero if the answer only repeats the prompt and the reference does not."""
        if not (self.prompt.words.tokens and self.a.words.tokens):
            return 1.0
        return float(min(1, self.totals[1] / min(OWN_WEIGHT, self.totals[0])))

    def _alignment(self) -> float:
        """Score the maximum-weight bipartite matching of the two texts' words.

        The result grows with that weight or, for a symmetric task, falls with the weight left unlinked.
        """
        from scipy.optimize import linear_sum_assignment

        worth = self.static_match * (self.weights_a[:, None] + self.weights_b) / 2
        linked = float(worth[linear_sum_assignment(worth, maximize=True)].sum())
        if self.task.symmetric and worth.size:
            return 1 - _saturate(max(*self.totals, linked) - linked, half=HALF_WEIGHT)
        return _saturate(linked, half=HALF_WEIGHT)

    def _overlap(self, a: Set, b: Set, prompt: Set) -> float:
        """Return the recall of `a`'s n-grams, less the prompt's, or Dice's coefficient if symmetric."""
        if self.task.symmetric:
            return 2 * len(a & b) / max(len(a) + len(b), 1)
        wanted = a - prompt or a
        return len(wanted & b) / max(len(wanted), 1)

    def _number_mismatch(self) -> float:
        """Score the numbers in which the texts differ, from 0 to 1.

        A number that `b` lacks counts 1, and one that it replaces counts 4. A number that `b` only adds
        counts 1 for a symmetric task, and otherwise nothing.
        """
        lost, gained = self.unmatched_numbers()
        changed = min(lost, gained)
        unmatched = lost + (gained if self.task.symmetric else changed)
        return float(np.tanh((unmatched + 2 * changed) / NUMBER_SCALE))


def lenient(match: Grid) -> Grid:
    """Give loosely related words most of the credit."""
    return 1 - (1 - match) ** 2


def _match(similarity: Grid) -> Grid:
    return np.minimum(similarity / SYNONYM, 1)


def _clipped(similarity: Grid, a: Words, b: Words) -> Grid:
    """Clip to [0, 1]. Two words with one lemma get at least `SYNONYM`, whatever their vectors."""
    least = (a.lemma_keys[:, None] == b.lemma_keys) * np.float32(SYNONYM)
    return np.minimum(np.maximum(similarity, least), 1, dtype=np.float32)


def _best(grid: Grid) -> tuple[Float[np.ndarray, " a"], Float[np.ndarray, " b"]]:
    """Return the row maxima and the column maxima, which are each word's best match in the other text."""
    return np.maximum.reduce(grid, axis=1, initial=0), np.maximum.reduce(grid, axis=0, initial=0)


def _mean(values: np.ndarray, weights: np.ndarray, total: np.floating) -> float:
    return float(np.add.reduce(values * weights) / total) if len(values) else 0.0


def _saturate(amount: float, half: float) -> float:
    """Map [0, infinity) to [0, 1), and `half` to one half."""
    return float(amount / (amount + half))
