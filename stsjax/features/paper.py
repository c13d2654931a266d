"""The two features of Sultan, Boyd-Graber and Sumner (2016), Section 4."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from jaxtyping import Float

from stsjax.features import light
from stsjax.features.aligner import TUNED, align_content
from stsjax.features.pair import Pair
from stsjax.features.paraphrases import load_paraphrases, paraphrases_checksum
from stsjax.features.recipe import FeatureSet, Recipe, Row, review_reason
from stsjax.text.tokens import analyse, analyser_checksums
from stsjax.text.vectors import load_vectors, vectors_checksum

# Every paraphrase counts, even with no support from its context: that costs the links some precision, but
# agrees better with people's scores.
WEIGHTS = TUNED._replace(threshold=0.0)


class Paper(Recipe):
    version = 2
    likeness = ("alignment", "cosine")

    def checksums(self, feature_set: FeatureSet) -> dict[str, str]:
        return {
            **analyser_checksums(feature_set.parser),
            "ppdb": paraphrases_checksum(),
            "vectors": vectors_checksum(feature_set.vectors),
        }

    def compute(self, pairs: Sequence[Pair], feature_set: FeatureSet) -> Iterator[Row]:
        """Yield the features `alignment` and `cosine`, which are zero for a text with no content words.

        `alignment` is the share of content words that are linked: of both texts for STS, and otherwise of the
        first. `cosine` compares the sums of the texts' content-lemma vectors. For SAS each lemma enters a sum
        once, so that an answer gains nothing by repeating a term.
        """
        paraphrases, vectors = load_paraphrases(), load_vectors(feature_set.vectors)
        sentences = analyse(
            (text for pair in pairs for text in (pair.text_a, pair.text_b)), feature_set.parser
        )
        lemmas = {text: [t.lemma for t in sentence if t.is_content] for text, sentence in sentences.items()}

        @cache
        def direction(text: str, once_each: bool) -> np.ndarray:
            return vectors.direction(dict.fromkeys(lemmas[text]) if once_each else lemmas[text])

        for pair in pairs:
            a, b = sentences[pair.text_a], sentences[pair.text_b]
            if pair.traits.symmetric:
                # The texts are sorted, so that ties between links do not depend on their order.
                aligned = 2 * len(align_content(min(a, b), max(a, b), paraphrases, WEIGHTS))
                total = len(lemmas[pair.text_a]) + len(lemmas[pair.text_b])
            else:
                aligned, total = len(align_content(a, b, paraphrases, WEIGHTS)), len(lemmas[pair.text_a])
            once_each = pair.traits.has_prompt
            cosine = float(direction(pair.text_a, once_each) @ direction(pair.text_b, once_each))
            yield Row(
                {"alignment": aligned / max(total, 1), "cosine": cosine}, None, review_reason(pair, a, b)
            )

    def sentence_vectors(
        self, texts: Sequence[str], feature_set: FeatureSet
    ) -> Float[np.ndarray, "text dim"]:
        return light.reader(feature_set).vectors(texts)
