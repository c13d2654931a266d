"""A user's labelled queries, made ready for `lists.measure`."""

import numpy as np
import polars as pl

from stsjax.errors import InputError
from stsjax.scoring import retrieval
from stsjax.scoring.digests import of_texts
from stsjax.scoring.result import FitResult
from stsjax.sheets.ranking import Ranking

FOLDS = 5


def cross_validate(start: FitResult, ranking: Ranking) -> pl.DataFrame:
    """Each labelled query, judged by a fit on the other folds. A query's repeats stay in one fold."""
    queries = ranking.queries.drop_nulls("right")
    distinct, number = np.unique(of_texts(queries["text"]), return_inverse=True)
    if len(distinct) < FOLDS:
        raise InputError(
            f"Cross-validation needs {FOLDS} labelled queries, and there are {len(distinct)}. Label more."
        )
    fold = np.random.default_rng(start.settings.seed % 2**32).permutation(len(distinct))[number] % FOLDS
    return pl.concat(
        retrieval.judged(
            retrieval.learn(start, ranking.with_queries(queries.filter(fold != each))),
            ranking.with_queries(queries.filter(fold == each)),
        )
        for each in range(FOLDS)
    )


def entry_names(ranking: Ranking) -> dict[int, str]:
    """An entry's id or, in a list with none, its text."""
    shown = ranking.candidates["id" if ranking.has_ids else "text"].cast(pl.String)
    return dict(zip(of_texts(ranking.candidates["text"]).tolist(), shown, strict=True))
