"""What the feature sets know of single texts and words, for shortlists and reports."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from stsjax import progress
from stsjax.errors import InputError, check_choice
from stsjax.features import encoder, light
from stsjax.features.comparison import Comparison
from stsjax.features.recipe import FeatureSet, Pair
from stsjax.features.sets import MAX_CHARACTERS, SETS

TEXTS_PER_BATCH = 1024


def sentence_vectors(texts: Sequence[str], feature_set: FeatureSet) -> Float[np.ndarray, "text dim"]:
    """Unit vectors, or zeros for a blank text: the encoder's for the `encoder` set, and else static ones.

    For `light` and `encoder` their products are the `cosine` column.
    """
    check_choice("feature set", feature_set.name, SETS)
    for row, text in enumerate(texts, 1):
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"Text {row} has {len(text):,} characters. Shorten it to {MAX_CHARACTERS:,}.")
    reader = (encoder if feature_set.name == "encoder" else light).reader(feature_set)
    distinct = list(dict.fromkeys(texts)) or [""]  # With no texts, a blank one tells the width.
    vectors = {}
    with progress.bar("Reading texts", len(distinct), unit=" texts") as bar:
        for start in range(0, len(distinct), TEXTS_PER_BATCH):
            batch = reader.read(distinct[start : start + TEXTS_PER_BATCH])
            vectors.update({text: read.vector for text, read in batch.items()})
            bar.update(len(batch))
    return np.array([vectors[text] for text in texts], np.float32).reshape(-1, len(vectors[distinct[0]]))


def explain_words(text_a: str, text_b: str, prompt: str = "") -> tuple[list[str], list[str]]:
    """The reference's content words that the answer matches, and those it misses, as `light` sees them.

    Each is given once, as written. Words of the prompt are left out, unless the reference has no others.
    """
    pair = Pair("sas", text_a, text_b, prompt)
    [(a, b, asked)] = light.reader(FeatureSet("light")).read_pairs([pair])
    is_matched = Comparison(pair.task, a, b, asked).match.max(axis=1, initial=0) > 0.8
    content = {}
    for word, hit in zip(a.words.tokens, is_matched, strict=True):
        if word.is_content and word.lemma not in content:
            content[word.lemma] = (word.text, hit)
    shown = [entry for lemma, entry in content.items() if lemma not in asked.words.lemmas] or [
        *content.values()
    ]
    return [text for text, hit in shown if hit], [text for text, hit in shown if not hit]
