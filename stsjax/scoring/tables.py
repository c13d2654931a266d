"""A user's table of pairs on its way to a fit or to its results, in each question's own points."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
import polars as pl

from stsjax.config import Settings, wrong_type
from stsjax.data.frames import to_polars
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import check_lengths
from stsjax.data.points import from_points, stretch, to_points
from stsjax.errors import InputError, check_choice, notify
from stsjax.fitting.choice import Labels, check_labels
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.fitted import Probabilities
from stsjax.fitting.labels import warn_if_uninformative
from stsjax.inference.devices import find_device
from stsjax.scoring import answers
from stsjax.scoring.inputs import Inputs, check_features
from stsjax.scoring.result import FitResult
from stsjax.scoring.review import NUMBERS, RANK, USUAL_INTERVAL, reviewed
from stsjax.sheets.load import LoadedPairs, load_pairs
from stsjax.sheets.names import slug
from stsjax.sheets.uploads import unread
from stsjax.tasks import DEFAULT, having

Table = Any  # a Polars or pandas DataFrame


class Reading(NamedTuple):
    """A table, read for the fit that serves it."""

    result: FitResult
    pairs: pl.DataFrame  # each with its best reference
    dataset: Dataset
    flags: pl.Series  # the features' reasons to review a row


def fit(settings: Settings, table: Table) -> FitResult:
    loaded = _load(settings, table, None)
    settings = _settled(settings, loaded)
    labelled = _labelled(settings, Inputs.of(settings), loaded)
    empty = FitResult.empty(settings, labelled[np.arange(0)])
    warn_if_uninformative(labelled)
    empty = replace(empty, label_header=loaded.first.roles.get("label", "label"))
    return _with_peers(empty, loaded).refitted(labelled)


def update(old: FitResult, table: Table) -> FitResult:
    table = to_polars(table)
    loaded = _load(old.settings, table, old)
    if old.settings.levels is None and not old.levels and "domain" in table.columns:
        notify("The model was first fitted without domains, so it ignores the column `domain`.")
    if old.settings.label_range is None and loaded.label_range:  # the table has maximum points
        known = old.config.label_range if len(old.labelled.graded()) else loaded.label_range
        old = replace(old, settings=old.settings.snapshot(label_range=known[:2]))
    more = _labelled(old.settings, old.inputs, loaded, old.labelled if old.exact_names else None)
    labelled = old.labelled.updated(more, has_text=old.inputs.reads_text)
    if replaced := len(old.labelled) + len(more) - len(labelled):
        notify(f"{replaced} of these rows were labelled before. Their new labels replace the old ones.")
    warn_if_uninformative(labelled)
    return _with_peers(old, loaded).refitted(labelled)


def read(state: FitResult | Settings, table: Table, read_labels: bool) -> Reading:
    """Settings alone stand for a fit on no labels, which is made for this table and not kept."""
    result, settings = (state, state.settings) if isinstance(state, FitResult) else (None, state)
    table = to_polars(table)
    if result and result.label_header == "label" and "text_a" in table.columns:
        table = _with_empty(table, "label")  # a column such as `score` is then something else
    loaded = _load(settings, table, result, read_labels)
    with jax.default_device(find_device(settings.device)):
        if result is None:
            settings = _settled(settings, loaded)
            none = Inputs.of(settings).read_labelled(loaded.pairs.clear(), loaded.levels)
            result = FitResult.empty(settings, none).refitted(none)
        pairs = result.inputs.with_best_references(loaded.pairs)
        dataset, flags = result.inputs.read(pairs, loaded.levels)
    return Reading(result, pairs, dataset, answers.with_support(flags, pairs, result.config.label_range))


def of_texts(text_a: Any, text_b: Any, state: FitResult | Settings) -> pl.DataFrame:
    """Two lists of strings as a table of pairs, in a new node of each level."""
    sides = {"text_a": text_a, "text_b": text_b}
    for name, texts in sides.items():
        sides[name] = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]
        if hasattr(texts, "columns") or not all(isinstance(text, str) for text in sides[name]):
            raise wrong_type(name, texts, "a list of strings")
    if len(sides["text_a"]) != len(sides["text_b"]):
        raise InputError(
            "The lists are compared pair by pair, and they have {} and {} texts. ".format(
                *map(len, sides.values())
            )
            + "Give them one length, or use `rank` to compare every text with every other."
        )
    table = pl.DataFrame(sides, dict.fromkeys(sides, pl.String))
    if isinstance(state, FitResult) and len(state.labelled.tasks) > 1:
        table = table.with_columns(task=pl.lit(DEFAULT.name))
    unnamed = [level for level in state.levels or () if level not in (*table.columns, "task")]
    return table.with_columns(pl.lit("").alias(level) for level in unnamed)


def results(reading: Reading, interval: float) -> pl.DataFrame:
    """`prediction`, `lower`, `upper`, `review` and, if any row is ranked, `rank`."""
    result, pairs, dataset, flags = reading
    label_range, blank = result.config.label_range, pl.lit(pl.Series(result.inputs.blank(pairs)))
    scored = pairs.with_columns(reviewed(result, dataset, flags, interval))
    numbers = (
        to_points(pl.when(blank).then(label_range.low).otherwise(name), label_range) for name in NUMBERS
    )
    reason = unread(pairs)  # an answer that cannot be read gets no prediction
    scored = scored.with_columns(
        *(
            pl.when(reason.is_null()).then(number).alias(name)
            for name, number in zip(NUMBERS, numbers, strict=True)
        ),
        review=pl.coalesce(reason, "review"),
    )
    if not (ranked := pairs["task"].is_in(having("ranked"))).any():
        return scored.select(*NUMBERS, "review")
    rank = RANK.over(list(dict.fromkeys(["task", "group", *result.levels])))
    return scored.select(*NUMBERS, "review", rank=pl.when(ranked).then(rank))


def probabilities(reading: Reading, step: float | None = None) -> Probabilities:
    """Of each row's grade, in its question's points. `step` is for a model that has none of its own."""
    result, pairs, dataset, _ = reading
    found: dict[float, np.ndarray] = defaultdict(lambda: np.zeros(len(dataset)))
    for task, rows in dataset.by_task():
        for grade, chances in result.model_of(task).probabilities(dataset[rows], step).items():
            found[grade][rows] = chances
    blank, lowest = result.inputs.blank(pairs), result.config.label_range.low
    return {grade: np.where(blank, np.isclose(grade, lowest), found[grade]) for grade in sorted(found)}


def explained(reading: Reading) -> tuple[pl.DataFrame, list[dict[str, float]]]:
    """The pairs with their results, and the parts that add up to each prediction."""
    result, pairs, dataset, _ = reading
    scored = pairs.with_columns(results(reading, USUAL_INTERVAL))
    factors, blank = scored.select(stretch(result.config.label_range)).to_series(), result.inputs.blank(pairs)
    found: list[dict[str, float]] = [{} for _ in range(len(dataset))]
    ruled = np.where(dataset.ends.any(axis=1), dataset.evidence["reason"], "").tolist()
    for task, rows in dataset.by_task():
        model = result.model_of(task)
        clipped = model.design.tasks[task.name].likelihood.name == task.likelihood
        remainder = "clipping to the range" if clipped else "from the score to the expected grade"
        for row, parts in zip(rows.tolist(), model.contributions(dataset[rows]), strict=True):
            found[row] = {name: part * factors[row] for name, part in parts.items()}
            if scored["prediction"][row] is None:
                found[row] = {}
            elif not np.isclose(rest := scored["prediction"][row] - sum(found[row].values()), 0):
                found[row]["blank answer" if blank[row] else ruled[row] or remainder] = rest
    matches = answers.found_and_missed(pairs, result.inputs.sets)
    return scored if matches is None else scored.with_columns(matches), found


def count_learned(result: FitResult, table: Table) -> int:
    """How many labelled rows have the features and the label of a row that the fit has learned from."""

    def rows(dataset: Dataset) -> list[bytes]:
        return [row.tobytes() for row in np.column_stack([dataset.columns.to_numpy(), dataset.label])]

    settings = result.settings.snapshot(label_range=result.config.label_range[:2])
    learned, loaded = set(rows(result.labelled)), _load(result.settings, table, result)
    return sum(row in learned for row in rows(_labelled(settings, result.inputs, loaded)))


def check_likelihood(pairs: pl.DataFrame, label_range: LabelRange, name: str, step: float | None) -> None:
    """Refuse a graded label that the named likelihood cannot give, here where its row is still known."""
    graded = pl.when(~pl.col("task").is_in(having("ranked"))).then(from_points(pl.col("label"), label_range))
    labels = Labels.of(
        pairs.select(graded).to_series().to_numpy(), pairs["max_points"].to_numpy(), label_range
    )
    check_labels(labels, name, step)


def _load(settings: Settings, table: Table, fit: FitResult | None, read_labels: bool = True) -> LoadedPairs:
    """After a fit, a table has that fit's levels and, unless it names its own, that fit's task."""
    inputs, known = (fit.inputs, fit.labelled.tasks) if fit else (Inputs.of(settings), [])
    if fit and fit.of_lists:
        raise InputError(
            "The model was fitted on queries and a list of candidates, and judges a pair only within a list. "
            "Use it with `rank`, or fit a model on labelled pairs."
        )
    table = to_polars(table)
    if fit and fit.exact_names and "text_a" in table.columns:
        table = _with_empty(table, "prompt", "id", "max_points", "grader")
    if "domain" in (settings.levels or ()) and "domain" not in map(slug, table.columns):
        check_choice("level column", "domain", table.columns)
    check_features(inputs.own, table.columns, "the table")
    loaded = load_pairs(
        table,
        task=settings.task,
        default_task=known[0].name if len(known) == 1 else None,
        levels=fit.levels if fit else settings.levels,
        fixed_levels=fit is not None,
        numeric=inputs.own,
        need_texts=inputs.reads_text,
        label_range=settings.label_range,
        read_labels=read_labels,
    )
    if loaded.first.wide:
        raise InputError(
            f"The table looks like {loaded.first.layout.title}. Make a row of each answer with "
            "`stsjax.read_pairs`, and pass what that returns."
        )
    header = loaded.first.roles.get("label", "label")
    if header != "label" and loaded.first.roles.get("text_a") == "text_a":
        notify(f"The labels are taken from the column {header!r}. If they are none, add an empty `label`.")
    if len(known) > 1 and not loaded.names_tasks:
        raise InputError("The model serves several tasks. Give the table a `task` column.")
    return loaded


def _with_empty(table: pl.DataFrame, *names: str) -> pl.DataFrame:
    """A column of a role's exact name keeps the loader from taking another for that role."""
    absent = (name for name in names if name not in table.columns)
    return table.with_columns(pl.Series(name, dtype=pl.String).clear(table.height) for name in absent)


def _settled(settings: Settings, loaded: LoadedPairs) -> Settings:
    """With what the table decides: the default features, and the range that maximum points state."""
    named = settings.for_tasks(loaded.pairs["task"].unique())
    return named.snapshot(label_range=loaded.label_range and loaded.label_range[:2])


def _with_peers(result: FitResult, loaded: LoadedPairs) -> FitResult:
    """The same with the table's answers among the peers, whether they have labels or not."""
    inputs, config = result.inputs, result.config
    if not (
        config.learns_from_peers and inputs.sets and loaded.pairs["task"].is_in(having("has_prompt")).any()
    ):
        return result
    with jax.default_device(find_device(result.settings.device)):
        check_lengths(loaded.pairs)  # here, where an error can name the true row
        answers = inputs.read_answers(loaded.pairs, loaded.levels)
    return replace(result, config=config.with_answers(answers))


def _labelled(
    settings: Settings, inputs: Inputs, loaded: LoadedPairs, known: Dataset | None = None
) -> Dataset:
    """The rows to learn from, with labels in points brought to the settings' range.

    Names take the Unicode form that they have in `known`, whose keys were made from that form.
    """
    pairs = loaded.pairs
    if known is not None:
        spellings = (known.groups[level].unique() for level in known.levels)
        pairs = pairs.with_columns(
            pl.col(names.name).replace(dict(zip(names.str.normalize("NFC"), names, strict=True)))
            for names in spellings
        )
    if label_range := settings.stated_range:
        check_likelihood(pairs, label_range, settings.likelihood, settings.step)
        pairs = pairs.with_columns(label=from_points(pl.col("label"), label_range))
    with jax.default_device(find_device(settings.device)):
        return inputs.read_labelled(inputs.with_best_references(pairs), loaded.levels)
