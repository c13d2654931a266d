"""Features a batch at a time, with the other cores helping where a recipe would use only one.

The caller goes through its pairs from the front. Helper processes go from the back, and leave their rows in
the cache, where the caller finds them. So it never waits for a helper, and needs none to finish.
"""

import gc
import multiprocessing
import threading
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from contextvars import Context
from typing import NamedTuple

from tqdm import tqdm

from stsjax import progress
from stsjax.errors import notify
from stsjax.features.cache import cached_rows, is_cached
from stsjax.features.recipe import FeatureSet, Pair, Recipe, Row, Sign
from stsjax.store import Store

PAIRS_PER_BATCH = 1000
PAIRS_PER_CORE = 4000  # about what the caller computes while a helper starts
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Extractor(NamedTuple):
    """All that a process needs to compute a feature set."""

    recipe: Recipe
    feature_set: FeatureSet
    store: Store

    def run(self, pairs: Sequence[Pair]) -> tuple[list[Row], list[Sign]]:
        if not self.recipe.is_single_core or len(pairs) <= PAIRS_PER_BATCH:
            return self._batch(pairs)
        rows, signs = [], []
        with self.helped(pairs), progress.bar("Computing features", len(pairs), unit=" pairs") as bar:
            for batch in _batches(pairs):
                more_rows, more_signs = Context().run(
                    self._batch, batch
                )  # which then draws no bar of its own
                rows += more_rows
                signs += more_signs
                bar.update(len(batch))
        return rows, signs

    @contextmanager
    def helped(self, pairs: Sequence[Pair]) -> Iterator[None]:
        """While this block runs, the other cores put these pairs' features in the cache.

        A process that is itself one of a pool, as in a sweep, gets no help: the cores are taken.
        """
        is_long = self.recipe.is_single_core and len(pairs) >= 2 * PAIRS_PER_CORE
        batches = _batches(pairs) if is_long and multiprocessing.parent_process() is None else []
        batches = [batch for batch in batches if not is_cached(batch[-1], self.store)]
        with ExitStack() as stack:
            if (helpers := _helpers(sum(map(len, batches)))) > 0:
                from loky import ProcessPoolExecutor  # unlike Python's own, it does not run the script again

                try:
                    pool = ProcessPoolExecutor(helpers, initializer=_set_up_helper, env=ONE_THREAD)
                    stack.callback(pool.shutdown, kill_workers=True)
                    for batch in reversed(batches):
                        pool.submit(self._help, batch)
                except (OSError, BrokenExecutor) as error:
                    notify(f"The features use one core, since no further process can be started ({error}).")
            yield

    def _batch(self, pairs: Sequence[Pair]) -> tuple[list[Row], list[Sign]]:
        rows = cached_rows(pairs, self.store, lambda new: self.recipe.compute(new, self.feature_set))
        return rows, self.recipe.signs(pairs, rows)

    def _help(self, pairs: Sequence[Pair]) -> None:
        self._batch(pairs)


def _helpers(pairs: int) -> int:
    """How many processes it pays to start beside this one."""
    if pairs < 2 * PAIRS_PER_CORE:
        return 0
    from loky import cpu_count

    return min(cpu_count(), pairs // PAIRS_PER_CORE) - 1


def _set_up_helper() -> None:
    warnings.simplefilter("ignore")  # the caller gives the same notices
    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which a killed process would leave behind
    gc.disable()  # the features make no cycles


def _batches(pairs: Sequence[Pair]) -> list[Sequence[Pair]]:
    return [pairs[start : start + PAIRS_PER_BATCH] for start in range(0, len(pairs), PAIRS_PER_BATCH)]
