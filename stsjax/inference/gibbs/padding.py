"""Axes are rounded up to a few lengths, so that a new data set seldom needs a new compilation.

The nodes that fill an axis have no rows, and so change no other variable's posterior.
"""

import numpy as np


def padded(size: int, bits: int = 3) -> int:
    """Round up to 1, or to an even number with `bits` significant bits: 2, 4, ..., 14, 16, 20, 24, ..."""
    step = 1 << max(size.bit_length() - bits, size > 1)
    return -(-size // step) * step


def pad(array: np.ndarray) -> np.ndarray:
    """Fill the first axis to its padded length with copies of the last entry."""
    return array.take(np.arange(padded(len(array))), axis=0, mode="clip")
