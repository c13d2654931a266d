"""The pairs within one list that mean the same. Only each text's nearest others are scored by the model."""

from dataclasses import replace

import jax
import numpy as np
import polars as pl
from jaxtyping import Float, Int
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from stsjax.config import Settings
from stsjax.errors import InputError
from stsjax.features.lookup import stored_vectors
from stsjax.inference.devices import find_device
from stsjax.model.likelihoods import Bernoulli
from stsjax.model.prior import PretrainedPrior
from stsjax.scoring import tables
from stsjax.scoring.digests import of_texts
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.pairwise import check_text_only
from stsjax.scoring.result import FitResult
from stsjax.scoring.retrieval import State, without_cross_encoders
from stsjax.scoring.review import USUAL_INTERVAL
from stsjax.sheets.ranking import Ranking
from stsjax.tasks import STS

NEIGHBOURS = 5
LEAST_COSINE = 0.6
SAME = 0.8  # the share of a similarity scale from which two texts mean the same: 4 of 5 in the STS sets
EVEN = 0.5  # where a pass/fail model's score and probability part the two
TEXTS_PER_BLOCK, PAIRS_PER_BATCH = 256, 4000


def duplicates(
    state: State, listed: Ranking, labelled: pl.DataFrame | None, threshold: float | None
) -> pl.DataFrame:
    """`id_a`, `id_b`, `text_a`, `text_b` and `prediction`, from the threshold up and the likeliest first.

    `labelled` has `text_a`, `text_b` and a `label` of 0 or 1, which also stands as that pair's prediction.
    """
    result = _model(state, labelled)
    low, high, _ = result.config.label_range
    rows = listed.candidates.filter(pl.col("text").str.strip_chars() != "").with_row_index("row")
    rows = rows.with_columns(key=of_texts(rows["text"])).with_columns(first=pl.first("row").over("key"))
    distinct, repeats = (
        rows.filter(pl.col("row") == pl.col("first")),
        rows.filter(pl.col("row") != pl.col("first")),
    )
    with jax.default_device(find_device(result.settings.device)):
        near = near_pairs(stored_vectors(distinct["text"].to_list(), result.inputs.sets[0], whole=False))
    a, b = distinct[near[:, 0]], distinct[near[:, 1]]
    found = [
        pl.DataFrame({"a": a["row"], "b": b["row"], "prediction": _predict(result, a["text"], b["text"])}),
        repeats.select(a="first", b="row", prediction=pl.lit(float(high))),
    ]
    if labelled is not None:
        a_row, b_row = (
            pl.Series(of_texts(labelled[side])).replace_strict(distinct["key"], distinct["row"], default=None)
            for side in ("text_a", "text_b")
        )
        given = pl.DataFrame({"a": a_row, "b": b_row, "prediction": labelled["label"]}).drop_nulls()
        found.append(given.with_columns(a=pl.min_horizontal("a", "b"), b=pl.max_horizontal("a", "b")))
    if threshold is None:
        threshold = EVEN if _is_pass_fail(result) else low + SAME * (high - low)
    pairs = pl.concat(found).unique(["a", "b"], keep="last").filter(pl.col("prediction") >= threshold)
    pairs = pairs.sort(-pl.col("prediction"), "a", "b")
    sides = {f"{name}_{side}": rows[name][pairs[side]] for name in ("id", "text") for side in "ab"}
    table = pl.DataFrame(sides | {"prediction": pairs["prediction"]}).filter(pl.col("id_a") != pl.col("id_b"))
    entries = pl.struct(first=pl.min_horizontal("id_a", "id_b"), second=pl.max_horizontal("id_a", "id_b"))
    return table.filter(entries.is_first_distinct())


def near_pairs(vectors: Float[np.ndarray, "text dim"]) -> Int[np.ndarray, "pair 2"]:
    """Each text with its nearest others. Pairs that share texts come together, so that few are read twice."""
    count, kept = len(vectors), min(NEIGHBOURS, len(vectors) - 1)
    if kept < 1:
        return np.empty((0, 2), int)
    found = []
    for start in range(0, count, TEXTS_PER_BLOCK):
        cosines = vectors[start : start + TEXTS_PER_BLOCK] @ vectors.T
        np.fill_diagonal(cosines[:, start:], -np.inf)
        nearest = np.argpartition(cosines, -kept, axis=1)[:, -kept:]
        row, place = np.nonzero(np.take_along_axis(cosines, nearest, axis=1) >= LEAST_COSINE)
        found.append(np.column_stack([start + row, nearest[row, place]]))
    pairs = np.unique(np.sort(np.concatenate(found), axis=1), axis=0)
    graph = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    position = np.argsort(reverse_cuthill_mckee(graph))
    return pairs[np.argsort(position[pairs].min(axis=1), kind="stable")]


def _model(state: State, labelled: pl.DataFrame | None) -> FitResult:
    """A fitted model as it is, or with these labels too. Otherwise one of "the same or not"."""
    if isinstance(state, Settings):
        settings = _pass_fail(state)
        check_text_only(Inputs.of(settings))
        nothing = tables.of_texts([], [], settings).with_columns(label=0.0)
        return tables.fit(settings, nothing if labelled is None else labelled)
    check_text_only(state.inputs)
    if any(not task.symmetric for task in state.labelled.tasks):
        raise InputError(
            "Duplicates need a model of sentence similarity. Fit one with --task sts, or use none."
        )
    if labelled is None:
        return state
    if not _is_pass_fail(state):
        raise InputError("The model's labels are on a scale, and these say yes or no. Use one or the other.")
    return tables.update(state, labelled)


def _pass_fail(settings: Settings) -> Settings:
    """The prior's scores are moved down, so that its cut between the two lies at `SAME`."""

    def moved(prior: PretrainedPrior) -> PretrainedPrior:
        result = prior.copy()
        result["mean"] = [prior["mean"][0] - (SAME - EVEN), *prior["mean"][1:]]
        if "latent" in prior:
            result["latent"] = moved(prior["latent"])
        return result

    if settings.features is None:
        settings = without_cross_encoders(settings)
    prior = settings.prior_value.resolved(Inputs.of(settings).pretrained(settings.prior_value))
    pretrained = {name: moved(each) for name, each in prior.pretrained.items() if name == STS.name}
    model = {"task": STS.name, "levels": [], "label_range": (0, 1), "likelihood": Bernoulli.name}
    return settings.snapshot(prior=replace(prior, pretrained=pretrained), **model)


def _is_pass_fail(result: FitResult) -> bool:
    return isinstance(result.model_of(STS).design.tasks[STS.name].likelihood, Bernoulli)


def _predict(result: FitResult, text_a: pl.Series, text_b: pl.Series) -> Float[np.ndarray, " pair"]:
    found = np.empty(len(text_a))
    for start in range(0, len(found), PAIRS_PER_BATCH):
        batch = slice(start, start + PAIRS_PER_BATCH)
        reading = tables.read(
            result, tables.of_texts(text_a[batch], text_b[batch], result), read_labels=False
        )
        found[batch] = tables.results(reading, USUAL_INTERVAL)["prediction"]
    return found
