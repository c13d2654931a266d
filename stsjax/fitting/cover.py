"""Choose the queries whose labels would teach a list's entries most."""

import numpy as np
from jaxtyping import Float

from stsjax.features.reader import unit

REACH = 0.45  # a label says nothing of a query whose cosine to it, once both are centred, is lower


def cover(pool: Float[np.ndarray, "query dim"], doubt: Float[np.ndarray, " query"], n: int) -> list[int]:
    """Up to n rows of `pool`, each in turn the one that settles the most doubt.

    A label settles a share of each query's doubt, from none at `REACH` to all of its own. So the choice goes
    to the middle of large groups of unsure queries, and moves on from a group once that has a label.
    """
    centred = unit(pool - pool.mean(axis=0))
    settles = np.clip((centred @ centred.T - REACH) / (1 - REACH), 0, 1)
    doubt, chosen = doubt.astype(np.float32), list[int]()
    for _ in range(min(n, len(pool))):
        gain = settles @ doubt
        gain[chosen] = -np.inf
        chosen.append(int(gain.argmax()))
        doubt *= 1 - settles[chosen[-1]]
    return chosen
