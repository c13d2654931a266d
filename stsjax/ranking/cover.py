"""This module chooses the queries to label, by greedy maximum coverage."""

import numpy as np
from jaxtyping import Float

from stsjax.features.reader import unit

REACH = 0.45  # A label says nothing about a query whose centred cosine to it is below this.


def cover(pool: Float[np.ndarray, "query dim"], doubt: Float[np.ndarray, " query"], n: int) -> list[int]:
    """Greedily pick up to n rows of `pool`, each the one whose label removes the most uncertainty.

    A label removes a share of each query's `doubt`, which rises linearly from 0 at the cosine `REACH` to 1 at
    the cosine 1. So the picks go to the centres of large clusters of uncertain queries, one cluster at a
    time.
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
