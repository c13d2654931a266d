"""The features of answers, whatever their key holds: a reference, key points, or neither."""

import numpy as np
import polars as pl

from stsjax.features.sets import Features, FeatureSet, extract, recipe_of
from stsjax.tasks import having

UNREFERENCED = pl.col("task").is_in(having("has_prompt")) & (pl.col("text_a").str.strip_chars() == "")


def features_of(pairs: pl.DataFrame, feature_set: FeatureSet) -> Features:
    """As `extract`, with NaN for a row with no reference in each column that needs one."""
    features, own = extract(pairs, feature_set), recipe_of(feature_set).of_answer
    unreferenced = pairs.select(UNREFERENCED).to_series()
    if not (own and unreferenced.any()):
        return features
    compared = (name for name in features.columns.columns if name not in own)
    absent = (pl.when(unreferenced).then(np.nan).otherwise(name).alias(name) for name in compared)
    return features._replace(columns=features.columns.with_columns(absent))
