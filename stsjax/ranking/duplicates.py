"""This module finds the pairs in a list that mean the same. Only nearest neighbours are scored."""

from dataclasses import replace

import jax
import numpy as np
import polars as pl
from jaxtyping import Float

from stsjax.config import Settings
from stsjax.data.pairs import Pairs
from stsjax.errors import InputError
from stsjax.fitting.fit import Fit
from stsjax.fitting.labels import warn_if_uninformative
from stsjax.inference.devices import find_device
from stsjax.model.likelihoods import Bernoulli
from stsjax.ranking.near_pairs import NEARER_TEXTS, YES_OR_NO, IndexPairs, Neighbourhoods
from stsjax.ranking.pairwise import check_text_only
from stsjax.ranking.retrieval import without_cross_encoders
from stsjax.scoring import shipped, training
from stsjax.scoring.digests import of_texts
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.prediction import predict
from stsjax.scoring.reading import State, as_sheet, settings_of
from stsjax.sheets.ranking import Ranking
from stsjax.tasks import STS

SAME = 0.8  # the share of a similarity scale from which two texts mean the same: 4 of 5 in the STS sets
LIKELY = 0.5
PAIRS_PER_BATCH = 4000


def duplicates(
    state: State, listed: Ranking, labelled: pl.DataFrame | None, threshold: float | None
) -> pl.DataFrame:
    """Return `id_a`, `id_b`, `text_a`, `text_b` and `prediction`, from the threshold up, the likeliest first.

    `labelled` has `text_a`, `text_b` and a `label` of 0 or 1, which also stands as that pair's prediction.
    """
    rows = listed.candidates.filter(pl.col("text").str.strip_chars() != "").with_row_index("row")
    rows = rows.with_columns(key=of_texts(rows["text"])).with_columns(first=pl.first("row").over("key"))
    distinct = rows.filter(pl.col("row") == pl.col("first"))
    repeats = rows.filter(pl.col("row") != pl.col("first"))
    settings = settings_of(state)
    settings.check_serves_lists("Finding duplicates")
    with jax.default_device(find_device(settings.device)):
        if isinstance(state, Settings):
            near, prediction = _probabilities(state, distinct["text"], labelled)
            high, usual = 1.0, LIKELY
        else:
            fit = _with_labels(state, labelled)
            near, prediction = _similarities(fit, distinct["text"])
            low, high, _ = fit.label_range
            usual = LIKELY if _is_pass_fail(fit) else low + SAME * (high - low)
    a, b = distinct[near[:, 0]], distinct[near[:, 1]]
    found = [
        pl.DataFrame({"a": a["row"], "b": b["row"], "prediction": prediction}),
        repeats.select(a="first", b="row", prediction=pl.lit(float(high))),
    ]
    if labelled is not None:
        a_row, b_row = (
            pl.Series(of_texts(labelled[side])).replace_strict(distinct["key"], distinct["row"], default=None)
            for side in ("text_a", "text_b")
        )
        given = pl.DataFrame({"a": a_row, "b": b_row, "prediction": labelled["label"]}).drop_nulls()
        found.append(given.with_columns(a=pl.min_horizontal("a", "b"), b=pl.max_horizontal("a", "b")))
    threshold = usual if threshold is None else threshold
    pairs = pl.concat(found).unique(["a", "b"], keep="last").filter(pl.col("prediction") >= threshold)
    pairs = pairs.sort(-pl.col("prediction"), "a", "b")
    sides = {f"{name}_{side}": rows[name][pairs[side]] for name in ("id", "text") for side in "ab"}
    table = pl.DataFrame(sides | {"prediction": pairs["prediction"]}).filter(pl.col("id_a") != pl.col("id_b"))
    entries = pl.struct(first=pl.min_horizontal("id_a", "id_b"), second=pl.max_horizontal("id_a", "id_b"))
    return table.filter(entries.is_first_distinct())


def _probabilities(
    settings: Settings, texts: pl.Series, labelled: pl.DataFrame | None
) -> tuple[IndexPairs, Float[np.ndarray, " pair"]]:
    """Return the near pairs, with the probability that each is the same under the prior and the labels."""
    if settings.features is None:
        settings = without_cross_encoders(settings)
    inputs, prior = Inputs.of(settings), settings.prior_value
    check_text_only(inputs)
    has_own = any(NEARER_TEXTS in each["columns"] for each in prior.pretrained.values())
    if prior.use_pretrained and not has_own and (pretrained := shipped.for_duplicates(inputs.sets[0])):
        prior = replace(prior, pretrained={}).resolved({YES_OR_NO.name: pretrained})
    settings = settings.changed(prior=prior, levels=[], label_range=(0, 1), likelihood="auto")

    others, taught, labels = _numbered(texts, labelled)
    around = Neighbourhoods(texts.to_list(), inputs, others)
    known = replace(around.dataset(taught), label=labels)
    warn_if_uninformative(known)
    model = training.empty_fit(settings, known).refitted(known).model_of(YES_OR_NO)
    near = around.pairs()
    return near, np.concatenate(
        [model.predict(around.dataset(each)).summary().prediction for each in _batches(near)]
    )


def _numbered(
    texts: pl.Series, labelled: pl.DataFrame | None
) -> tuple[list[str], IndexPairs, Float[np.ndarray, " pair"]]:
    """Return the labelled texts that are off the list, the labelled pairs, and the last label of each."""
    numbers = {key: number for number, key in enumerate(of_texts(texts))}
    others, labels = [], {}
    for *pair, label in () if labelled is None else labelled.select("text_a", "text_b", "label").iter_rows():
        for key, text in zip(keys := of_texts(pair), pair, strict=True):
            if key not in numbers:
                numbers[key] = len(numbers)
                others.append(text)
        labels[tuple(sorted(numbers[key] for key in keys))] = label
    pairs = sorted(labels)
    return others, np.array(pairs, int).reshape(-1, 2), np.array([labels[pair] for pair in pairs], float)


def _similarities(fit: Fit, texts: pl.Series) -> tuple[IndexPairs, Float[np.ndarray, " pair"]]:
    """Return the near pairs, with the predictions of a model of similarity on its own scale."""
    near, found = Neighbourhoods(texts.to_list(), Inputs.of_fit(fit)).pairs(), []
    for batch in _batches(near):
        _, predictive = predict(fit, Pairs.of_texts(texts[batch[:, 0]], texts[batch[:, 1]], STS, fit.levels))
        found.append(predictive.summary().prediction)
    return near, np.concatenate(found)


def _with_labels(fit: Fit, labelled: pl.DataFrame | None) -> Fit:
    """Check that a fitted model can find duplicates, and teach it these labels too."""
    check_text_only(Inputs.of_fit(fit))
    if any(not task.symmetric for task in fit.labelled.tasks):
        raise InputError(
            "Duplicates need a model of sentence similarity. Fit one with --task sts, or use none."
        )
    if labelled is None:
        return fit
    if not _is_pass_fail(fit):
        raise InputError("The model's labels are on a scale, and these say yes or no. Use one or the other.")
    return training.update(fit, as_sheet(fit, labelled, to_learn=True).pairs)


def _is_pass_fail(fit: Fit) -> bool:
    return isinstance(fit.model_of(STS).design.tasks[STS.name].likelihood, Bernoulli)


def _batches(pairs: IndexPairs) -> list[IndexPairs]:
    return np.split(pairs, range(PAIRS_PER_BATCH, len(pairs), PAIRS_PER_BATCH))
