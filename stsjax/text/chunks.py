"""Quick tests of a text, chunk by chunk. A chunk is what stands between spaces, and most chunks recur."""

from collections.abc import Callable
from functools import lru_cache

REMEMBERED = 1 << 16


def any_chunk(test: Callable[[str], object]) -> Callable[[str], bool]:
    """A function that tells whether any chunk of a text passes the test. It tests each chunk only once."""
    passes = lru_cache(REMEMBERED)(lambda chunk: bool(test(chunk)))
    return lambda text: any(map(passes, text.split()))
