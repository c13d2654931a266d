"""This module computes digests of a model's behaviour, which do not depend on how its files were saved.

Saved models and the shipped prior store these digests, so the computation must not change.
"""

import hashlib
import json
from collections.abc import Iterable

import numpy as np
from tokenizers import Tokenizer

# These texts exercise a tokeniser's rules for case, accents, control characters, punctuation, white space,
# scripts without spaces, Unicode compatibility forms and long words.
PROBES = (
    "The U.S. doesn't buy 1,000.5 Café-crèmes (e\u0301, \u00c5, \u0130)!",
    "  a  A\tb\nB\u00a0c\u00add\u200be ",
    "今天很好 ひらがな 한국어 ไทย हिन्दी عربي Кошка Λόγος \ufb01 \uff21 \u2460 \u2019 \U0001f600",
    *(f"a{chr(code)}b {chr(code)}" for code in range(256)),
    *("a" * length for length in range(256)),
)


def digest(content: object) -> str:
    """Return the SHA-256 digest of a JSON-serialisable value. The order of its keys does not matter."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def weights_digest(tensors: Iterable[tuple[str, np.ndarray]]) -> str:
    """Return a digest of the tensors' names, shapes and values."""
    return digest(
        {
            name: [tensor.shape, hashlib.sha256(np.ascontiguousarray(tensor, "<f4").data).hexdigest()]
            for name, tensor in tensors
        }
    )


def tokenizer_digest(tokenizer: Tokenizer) -> str:
    """Return a digest of a tokeniser's vocabulary, its merges or unigram scores, and its output on `PROBES`.

    The rules are tested on sample texts, because versions of `tokenizers` serialise the same rule
    differently.
    """
    model = json.loads(tokenizer.to_str())["model"]
    scores = [score for _, score in model["vocab"]] if model["type"] == "Unigram" else []
    added = [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())]
    encodings = [tokenizer.encode(text) for text in (*PROBES, *(f"a {token} b{token}c" for token in added))]
    encodings.append(tokenizer.encode(PROBES[0], PROBES[1]))
    return digest(
        {
            "vocabulary": tokenizer.get_vocab(),
            "merges": model.get("merges", []),
            # Saving a tokeniser can change the last digit of a float64 score.
            "scores": np.array(scores, np.float32).tolist(),
            "probes": [[each.ids, each.type_ids, each.offsets] for each in encodings],
        }
    )
