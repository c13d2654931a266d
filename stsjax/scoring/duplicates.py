"""The pairs within one list that mean the same. Only each text's nearest others are scored by the model."""

import json
from dataclasses import replace
from importlib import resources

import jax
import numpy as np
import polars as pl
from jaxtyping import Float

from stsjax.config import Settings
from stsjax.errors import InputError
from stsjax.features.sets import FeatureSet
from stsjax.fitting.labels import warn_if_uninformative
from stsjax.inference.devices import find_device
from stsjax.model.likelihoods import Bernoulli
from stsjax.model.prior import PretrainedPrior
from stsjax.scoring import shipped, tables
from stsjax.scoring.digests import of_texts
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.near_pairs import NEARER_TEXTS, YES_OR_NO, Neighbourhoods, Pairs
from stsjax.scoring.pairwise import check_text_only
from stsjax.scoring.result import FitResult
from stsjax.scoring.retrieval import State, without_cross_encoders
from stsjax.scoring.review import USUAL_INTERVAL
from stsjax.sheets.ranking import Ranking
from stsjax.tasks import STS

PRIOR = "duplicates"  # the name of the shipped prior's file, for each feature set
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
    distinct, repeats = (
        rows.filter(pl.col("row") == pl.col("first")),
        rows.filter(pl.col("row") != pl.col("first")),
    )
    settings = state if isinstance(state, Settings) else state.settings
    with jax.default_device(find_device(settings.device)):
        if isinstance(state, Settings):
            near, prediction = _probabilities(state, distinct["text"], labelled)
            high, usual = 1.0, LIKELY
        else:
            result = _with_labels(state, labelled)
            near, prediction = _similarities(result, distinct["text"])
            low, high, _ = result.config.label_range
            usual = LIKELY if _is_pass_fail(result) else low + SAME * (high - low)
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


def shipped_prior(feature_set: FeatureSet) -> PretrainedPrior | None:
    """Return the prior that public duplicates gave for these features, if there is one.

    For another encoder or other word vectors, its columns are rescaled as those of the STS prior are.
    """
    if not (own := shipped.priors(feature_set).get(STS.name)):
        return None
    for name in shipped.SETS[shipped.SETS.index(feature_set.name) :]:
        usual = shipped.read(name)[STS.name]["prior"]
        if usual["columns"] == own["columns"]:  # A cross-encoder of another kind leaves the encoder's.
            break
    file = resources.files("stsjax.model") / "shipped" / name / f"{PRIOR}.json"
    prior: PretrainedPrior = json.loads(file.read_bytes())["prior"]
    for at, column in enumerate(prior["columns"]):
        if column in own["columns"]:
            known = own["columns"].index(column)
            stretch = own["width"][known] / usual["width"][known]
            prior["centre"][at] = (
                own["centre"][known] + (prior["centre"][at] - usual["centre"][known]) * stretch
            )
            prior["width"][at] *= stretch
    return prior


def _probabilities(
    settings: Settings, texts: pl.Series, labelled: pl.DataFrame | None
) -> tuple[Pairs, Float[np.ndarray, " pair"]]:
    """Return the near pairs, with the probability that each is the same under the prior and the labels."""
    if settings.features is None:
        settings = without_cross_encoders(settings)
    inputs, prior = Inputs.of(settings), settings.prior_value
    check_text_only(inputs)
    has_own = any(NEARER_TEXTS in each["columns"] for each in prior.pretrained.values())
    if prior.use_pretrained and not has_own and (pretrained := shipped_prior(inputs.sets[0])):
        prior = replace(prior, pretrained={}).resolved({YES_OR_NO.name: pretrained})
    settings = settings.snapshot(prior=prior, levels=[], label_range=(0, 1), likelihood="auto")

    others, taught, labels = _numbered(texts, labelled)
    around = Neighbourhoods(texts.to_list(), inputs, others)
    known = replace(around.dataset(taught), label=labels)
    warn_if_uninformative(known)
    model = FitResult.empty(settings, known[np.arange(0)]).refitted(known).model_of(YES_OR_NO)
    near = around.pairs()
    return near, np.concatenate([model.predict(around.dataset(each)).prediction for each in _batches(near)])


def _numbered(
    texts: pl.Series, labelled: pl.DataFrame | None
) -> tuple[list[str], Pairs, Float[np.ndarray, " pair"]]:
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


def _similarities(result: FitResult, texts: pl.Series) -> tuple[Pairs, Float[np.ndarray, " pair"]]:
    """Return the near pairs, with the predictions of a model of similarity on its own scale."""
    near, found = Neighbourhoods(texts.to_list(), result.inputs).pairs(), []
    for batch in _batches(near):
        pairs = tables.of_texts(texts[batch[:, 0]], texts[batch[:, 1]], result)
        found.append(tables.results(tables.read(result, pairs, read_labels=False), USUAL_INTERVAL))
    return near, pl.concat(found)["prediction"].to_numpy()


def _with_labels(result: FitResult, labelled: pl.DataFrame | None) -> FitResult:
    """Check that a fitted model can find duplicates, and teach it these labels too."""
    check_text_only(result.inputs)
    if any(not task.symmetric for task in result.labelled.tasks):
        raise InputError(
            "Duplicates need a model of sentence similarity. Fit one with --task sts, or use none."
        )
    if labelled is None:
        return result
    if not _is_pass_fail(result):
        raise InputError("The model's labels are on a scale, and these say yes or no. Use one or the other.")
    return tables.update(result, labelled)


def _is_pass_fail(result: FitResult) -> bool:
    return isinstance(result.model_of(STS).design.tasks[STS.name].likelihood, Bernoulli)


def _batches(pairs: Pairs) -> list[Pairs]:
    return np.split(pairs, range(PAIRS_PER_BATCH, len(pairs), PAIRS_PER_BATCH))
