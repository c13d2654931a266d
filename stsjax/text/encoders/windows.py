"""This module splits a text, or a pair of texts, into windows that fit a model's maximum sequence length."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
from jaxtyping import Bool, Int
from tokenizers import Encoding, Tokenizer

T = TypeVar("T")
# A part of a text may need a few more word pieces when it is tokenised alone, so each part is cut to this
# fraction of the available length.
PART_LENGTH_FRACTION = 0.9


class Window(NamedTuple):
    """A window is one input sequence for a model, and covers all or part of a text."""

    tokens: Encoding  # the word pieces, including the prompt and the special tokens
    is_text: Bool[np.ndarray, " token"]  # True for the tokens that come from the text
    spans: Int[np.ndarray, "piece 2"]  # the start and end offsets of those tokens in the whole text


def complete(tokenizer: Tokenizer, pieces: Encoding, prompt: str = "", start: int = 0) -> Window:
    """Build a window by adding the special tokens to the word pieces of a prompt and part of a text.

    `start` is the character offset of that part in the whole text.
    """
    # The offsets are read first, because RoBERTa's post-processor would trim them a second time.
    spans = np.array(pieces.offsets, np.int32).reshape(-1, 2) - len(prompt)
    tokens = tokenizer.post_process(pieces)
    past_prompt = spans[:, 1] > 0 if prompt else np.ones(len(spans), bool)
    is_text = np.array(tokens.special_tokens_mask) == 0
    is_text[is_text.copy()] = past_prompt
    return Window(tokens, is_text, np.maximum(spans[past_prompt], 0) + start)


def prompted_windows(tokenizer: Tokenizer, text: str, prompt: str, room: int) -> list[tuple[str, Window]]:
    """Split a text into parts that fit in `room` pieces with the prompt, and return each with its window."""
    parts = [slice(0, len(text))]
    if len(pieces_of(tokenizer, prompt + text)) > room:
        left = max(1, int(PART_LENGTH_FRACTION * (room - len(pieces_of(tokenizer, prompt)))))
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
    """Split word pieces into the fewest runs of at most `room` pieces, all of about equal length."""
    if len(pieces) <= room:
        return [pieces]
    pieces.truncate(math.ceil(len(pieces) / math.ceil(len(pieces) / room)))
    return [pieces, *pieces.overflowing]


def pair_windows(a: Encoding, b: Encoding, room: int) -> list[tuple[Encoding, Encoding]]:
    """Split a pair of texts into pairs of windows that have at most `room` word pieces together.

    A short text is repeated whole in every pair. If both texts are long, their parts are paired in order.
    """
    firsts = windows(a, max(room // 2, room - len(b)))
    seconds = windows(b, room - len(firsts[0]))
    n = max(len(firsts), len(seconds))
    return [(firsts[i * len(firsts) // n], seconds[i * len(seconds) // n]) for i in range(n)]


def extent(window: Encoding) -> slice:
    """Return the slice of the text's characters that a window covers."""
    return slice(window.offsets[0][0], window.offsets[-1][1]) if len(window) else slice(0, 0)


def regrouped(results: Iterable[T], groups: Sequence[Sequence[object]]) -> list[list[T]]:
    """Split a flat sequence of results into lists that have the same lengths as `groups`."""
    remaining = iter(results)
    return [list(islice(remaining, len(group))) for group in groups]
