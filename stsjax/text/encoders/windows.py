"""Cut a text, or a pair of texts, into windows that a model can read at once."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
from jaxtyping import Bool, Int
from tokenizers import Encoding, Tokenizer

T = TypeVar("T")
# A part of a text may have a few more pieces on its own than it had in the whole, so it gets less room.
PART_SHARE = 0.9


class Window(NamedTuple):
    tokens: Encoding  # with the prompt and the special tokens
    is_text: Bool[np.ndarray, " token"]  # which of them are neither
    spans: Int[np.ndarray, "piece 2"]  # where those start and end in the whole text


def complete(tokenizer: Tokenizer, pieces: Encoding, prompt: str = "", start: int = 0) -> Window:
    """Add the special tokens to the `pieces` of a prompt and of a text from its character `start` on."""
    # The spans are taken first, since RoBERTa's post-processor would trim them a second time.
    spans = np.array(pieces.offsets, np.int32).reshape(-1, 2) - len(prompt)
    tokens, past_prompt = (
        tokenizer.post_process(pieces),
        spans[:, 1] > 0 if prompt else np.ones(len(spans), bool),
    )
    is_text = np.array(tokens.special_tokens_mask) == 0
    is_text[is_text.copy()] = past_prompt
    return Window(tokens, is_text, np.maximum(spans[past_prompt], 0) + start)


def prompted_windows(tokenizer: Tokenizer, text: str, prompt: str, room: int) -> list[tuple[str, Window]]:
    """Cut a text into parts that each fit after the prompt. Gives each part, and its window."""
    parts = [slice(0, len(text))]
    if len(pieces_of(tokenizer, prompt + text)) > room:
        left = max(1, int(PART_SHARE * (room - len(pieces_of(tokenizer, prompt)))))
        parts = [extent(run) for run in windows(pieces_of(tokenizer, text), left)]
    found = []
    for part in parts:
        pieces = pieces_of(tokenizer, prompt + text[part])
        pieces.truncate(room)
        found.append((text[part], complete(tokenizer, pieces, prompt, part.start)))
    return found


def pieces_of(tokenizer: Tokenizer, text: str) -> Encoding:
    return tokenizer.encode(text, add_special_tokens=False)


def windows(pieces: Encoding, room: int) -> list[Encoding]:
    """Cut word pieces into the fewest runs that fit, of about equal length."""
    if len(pieces) <= room:
        return [pieces]
    pieces.truncate(math.ceil(len(pieces) / math.ceil(len(pieces) / room)))
    return [pieces, *pieces.overflowing]


def pair_windows(a: Encoding, b: Encoding, room: int) -> list[tuple[Encoding, Encoding]]:
    """A short text is whole in every window. Two long texts are both cut, and their parts paired in order."""
    firsts = windows(a, max(room // 2, room - len(b)))
    seconds = windows(b, room - len(firsts[0]))
    n = max(len(firsts), len(seconds))
    return [(firsts[i * len(firsts) // n], seconds[i * len(seconds) // n]) for i in range(n)]


def extent(window: Encoding) -> slice:
    """The characters of its text that a window covers."""
    return slice(window.offsets[0][0], window.offsets[-1][1]) if len(window) else slice(0, 0)


def regrouped(results: Iterable[T], groups: Sequence[Sequence[object]]) -> list[list[T]]:
    """Give each text the results of its own windows, which were run with those of all other texts."""
    remaining = iter(results)
    return [list(islice(remaining, len(group))) for group in groups]
