"""This module speeds up tests on a text by caching their result for each whitespace-separated chunk."""

from collections.abc import Callable
from functools import lru_cache

CACHE_SIZE = 1 << 16


def any_chunk(test: Callable[[str], object]) -> Callable[[str], bool]:
    """Return a function that tells whether any whitespace-separated chunk of a text passes `test`.

    The result for each chunk is cached, because most chunks occur many times.
    """
    passes = lru_cache(CACHE_SIZE)(lambda chunk: bool(test(chunk)))
    return lambda text: any(map(passes, text.split()))
