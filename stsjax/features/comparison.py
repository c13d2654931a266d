"""Two texts matched word by word: the columns and the review that `light` and `encoder` share."""

from collections.abc import Set

import numpy as np
from jaxtyping import Bool, Float

from stsjax.features import polarity
from stsjax.features.answer_type import answer_type
from stsjax.features.reader import Text, unit
from stsjax.features.recipe import Pair, Row, review_reason
from stsjax.features.words import MAX_WORDS

SYNONYM = 0.55  # the similarity from which two words match in full
REPEAT = 0.8  # the similarity from which a word only repeats the prompt
REPEAT_WEIGHT = 0.02  # the share of its weight that such a word keeps


class Comparison:
    """`chance` is the cosine of unrelated words, which becomes a similarity of zero."""

    def __init__(self, pair: Pair, a: Text, b: Text, prompt: Text, chance: float = 0.0) -> None:
        self.pair, self.a, self.b, self.prompt, self.chance = pair, a, b, prompt, chance
        self.similarity = self._similarity(a, b)
        self.match = np.minimum(self.similarity / SYNONYM, 1)
        self.weights_a, self.weights_b = self._weights(a), self._weights(b)
        self.is_symmetric = pair.task == "sts"

    def row(self, **more: float) -> Row:
        columns = self._columns() | more
        return Row(columns, self._embedding(), self._review(columns))

    def shares(self, match: Float[np.ndarray, "a b"]) -> tuple[float, float]:
        """The weighted share of each text that is matched, in their order; for STS, the lesser first."""
        recall = _mean(match.max(axis=1, initial=0), self.weights_a)
        precision = _mean(match.max(axis=0, initial=0), self.weights_b)
        return (precision, recall) if self.is_symmetric and precision < recall else (recall, precision)

    def coverage(self, match: Float[np.ndarray, "a b"]) -> float:
        """The weighted share of the first text that is matched; for STS, the mean over both texts."""
        recall, precision = self.shares(match)
        return (recall + precision) / 2 if self.is_symmetric else recall

    def _columns(self) -> dict[str, float]:
        from scipy.optimize import linear_sum_assignment

        a, b = self.a.words, self.b.words
        cosine = float(self.a.vector @ self.b.vector)
        recall, precision = self.shares(self.match)
        links = linear_sum_assignment(self.similarity**2, maximize=True)
        linked = np.zeros_like(self.similarity)
        linked[links] = self.similarity[links]
        gaps_a = self.weights_a * (1 - self.similarity.max(axis=1, initial=0))
        gaps_b = self.weights_b * (1 - self.similarity.max(axis=0, initial=0))
        has_words = bool(a.tokens and b.tokens)
        return {
            "cosine": cosine,
            "cosine_squared": max(cosine, 0) ** 2,
            "recall": recall,
            "precision": precision,
            "alignment": self.coverage(linked),
            "missing": _saturate(min(gaps_a.sum(), gaps_b.sum()) if self.is_symmetric else gaps_a.sum(), 2),
            "added": max(gaps_b.max(initial=0), gaps_a.max(initial=0) if self.is_symmetric else 0),
            "word_overlap": self.coverage(_same_lemma(self.a, self.b)),
            "word_bigrams": self._overlap(a.bigrams, b.bigrams, self.prompt.words.bigrams),
            "character_grams": self._overlap(
                a.character_grams, b.character_grams, self.prompt.words.character_grams
            ),
            "number_mismatch": self._number_mismatch(),
            "negation_mismatch": polarity.negation_differs(a, b, self.match) if has_words else 0.0,
            "length": _saturate(
                (len(a.tokens) + len(b.tokens)) / 2 if self.is_symmetric else len(b.tokens), 10
            ),
            "answer_type": answer_type(a, b, self.match) if has_words and self.pair.task == "asr" else 0.0,
        }

    def _embedding(self) -> np.ndarray:
        if self.pair.task == "asr":
            return np.zeros_like(self.b.vector)
        return unit(self.a.vector + self.b.vector) if self.is_symmetric else self.b.vector

    def _review(self, columns: dict[str, float]) -> str:
        a, b = self.a.words, self.b.words
        if reason := review_reason(self.pair, a.tokens, b.tokens):
            return reason
        if max(len(a.tokens), len(b.tokens)) == MAX_WORDS:
            return f"only the {MAX_WORDS:,} rarest words are matched"
        if self.pair.task == "asr":
            return ""
        if self._copies_prompt():
            return "copies the question"
        if columns["recall"] < 0.5:  # the score is low anyway
            return ""
        if columns["negation_mismatch"] > 0.8:
            return "negation differs"
        if polarity.swaps_opposites(a, b):
            return "a word is swapped for its opposite"
        return "same words in another order" if polarity.reorders(a, b) else ""

    def _similarity(self, first: Text, second: Text) -> Float[np.ndarray, "first second"]:
        similarity = (first.word_vectors @ second.word_vectors.T - self.chance) / (1 - self.chance)
        # A word matches itself in any context, and even if it has no vector.
        return np.clip(similarity, SYNONYM * _same_lemma(first, second), 1, dtype=np.float32)

    def _weights(self, text: Text) -> Float[np.ndarray, " word"]:
        if not self.prompt.words.tokens:
            return text.words.weights
        repeats = np.minimum(self._similarity(text, self.prompt).max(axis=1) / REPEAT, 1)
        return text.words.weights * (1 - (1 - REPEAT_WEIGHT) * repeats)

    def _overlap(self, a: Set, b: Set, prompt: Set) -> float:
        """Dice's coefficient for STS. Otherwise the share of the first text's own n-grams in the second."""
        if self.is_symmetric:
            return 2 * len(a & b) / max(len(a) + len(b), 1)
        wanted = a - prompt or a
        return len(wanted & b) / max(len(wanted), 1)

    def _number_mismatch(self) -> float:
        """A number that meets a different one counts twice as much as one that meets none."""
        a, b = (text.words.numbers - self.prompt.words.numbers for text in (self.a, self.b))
        lost, gained = len(a - b), len(b - a)
        unmatched = lost + gained if self.is_symmetric else lost + min(lost, gained)
        return float(np.tanh((unmatched + 2 * min(lost, gained)) / 8))

    def _copies_prompt(self) -> bool:
        reference, answer, asked = (
            {word.lemma for word in text.words.tokens if word.is_content}
            for text in (self.a, self.b, self.prompt)
        )
        adds_nothing = not (answer - asked) & reference and len(answer - asked) <= len(answer) / 5
        return adds_nothing and len(answer) >= 0.6 * len(asked) and answer != reference


def _same_lemma(first: Text, second: Text) -> Bool[np.ndarray, "first second"]:
    return np.array(first.words.lemmas, object)[:, None] == np.array(second.words.lemmas, object)


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float(values @ weights / weights.sum()) if len(values) else 0.0


def _saturate(amount: float, half: float) -> float:
    """Map [0, infinity) to [0, 1), and `half` to one half."""
    return float(amount / (amount + half))
