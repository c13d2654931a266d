"""Digests of what a model computes, which stay the same when its files are saved in another way.

Saved models and the shipped prior hold these digests, so how they are computed must not change.
"""

import hashlib
import json
from collections.abc import Iterable

import numpy as np
from tokenizers import Tokenizer

# Texts on which a tokeniser's rules show: for case, accents, control characters, punctuation, white space,
# scripts without spaces, compatibility forms and long words.
PROBES = (
    "The U.S. doesn't buy 1,000.5 Café-crèmes (e\u0301, \u00c5, \u0130)!",
    "  a  A\tb\nB\u00a0c\u00add\u200be ",
    "今天很好 ひらがな 한국어 ไทย हिन्दी عربي Кошка Λόγος \ufb01 \uff21 \u2460 \u2019 \U0001f600",
    *(f"a{chr(code)}b {chr(code)}" for code in range(256)),
    *("a" * length for length in range(256)),
)


def digest(content: object) -> str:
    """The SHA-256 of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def weights_digest(tensors: Iterable[tuple[str, np.ndarray]]) -> str:
    """Follows each tensor's name, shape and values."""
    return digest(
        {
            name: [tensor.shape, hashlib.sha256(np.ascontiguousarray(tensor, "<f4").data).hexdigest()]
            for name, tensor in tensors
        }
    )


def tokenizer_digest(tokenizer: Tokenizer) -> str:
    """Follows the vocabulary, the merges or scores that choose among its pieces, and what `PROBES` become.

    The rules are tried out, and not read, because releases of `tokenizers` write the same rule differently.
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
            "scores": np.array(scores, np.float32).tolist(),  # saving can change a double's last digit
            "probes": [[each.ids, each.type_ids, each.offsets] for each in encodings],
        }
    )
