"""This module holds the recipe of each shipped prior, and can leave test data out of it."""

import json
from collections.abc import Callable

import jax
import polars as pl

from stsjax import tasks
from stsjax.errors import InputError
from stsjax.experiments import datasets
from stsjax.experiments.datasets import Loaded
from stsjax.experiments.pretraining.courses import MAX_ANSWERS, fit_course, pool_courses
from stsjax.experiments.pretraining.duplicates import pretrain_duplicates
from stsjax.experiments.pretraining.lists import pretrain_retrieval
from stsjax.experiments.pretraining.matching import evenly, fit_prior
from stsjax.experiments.pretraining.sources import pool_sources
from stsjax.model.prior import PretrainedPrior
from stsjax.scoring import shipped
from stsjax.scoring.inputs import Inputs
from stsjax.scoring.shipped import Course, ShippedFile

MAX_CROSSED_PAIRS = 200  # This caps each STS set if a cross-encoder must read its pairs in both orders.
MOHLER = "mohler"
COURSES: dict[str, Callable[[], Loaded]] = {
    MOHLER: lambda: _public("sas"),
    "beetle": lambda: _with_one_reference(datasets.public("beetle")),
    "scientsbank": lambda: datasets.public("scientsbank").only(pl.col("part") == "training"),
    "saf": lambda: datasets.public("saf"),
}
FROM_BEETLE = "answers-students"  # the STS sets that were made of Beetle's answers


def shipped_prior(task: str, inputs: Inputs, device: jax.Device) -> str:
    """Return the JSON of a task's file in `stsjax/model/shipped`, or that of duplicates, to six digits."""
    [fingerprint] = inputs.fingerprints()
    if task == tasks.SAS.name:
        # The file keeps each course's own fit, so that an experiment can leave one out.
        courses = [_course(name, load(), inputs, device) for name, load in COURSES.items()]
        file = ShippedFile(fingerprint=fingerprint, prior=pool_courses(courses), courses=courses)
    else:
        file = ShippedFile(fingerprint=fingerprint, prior=pretrain_without(task, None, inputs, device))
    return json.dumps(json.loads(json.dumps(file), parse_float=lambda number: float(f"{float(number):.6g}")))


def pretrain_without(
    task: str, unseen: pl.DataFrame | None, inputs: Inputs, device: jax.Device
) -> PretrainedPrior:
    """Fit one task's prior on the public data, leaving out what it will be tested on.

    Args:
        task: The task's name, or `shipped.DUPLICATES`.
        unseen: The public pairs under test, or None. Their sets are left out: for STS with the same sets of
            other years, and for Beetle, SciEntsBank and SAF with their whole course. Of TrecQA, the parts
            that they are in are left out, and its test part always is.
        inputs: The features.
        device: Where to sample.
    """
    recipes = {
        tasks.STS.name: _for_similarity,
        tasks.SAS.name: _for_grading,
        tasks.ASR.name: _for_ranking,
        tasks.RETRIEVAL.name: lambda _, *given: pretrain_retrieval(_public("sts").pairs, *given),
        shipped.DUPLICATES: lambda _, *given: pretrain_duplicates(*given),
    }
    return recipes[task](lambda column: _values(unseen, column), inputs, device)


def _for_similarity(unseen: Callable[[str], list], inputs: Inputs, device: jax.Device) -> PretrainedPrior:
    sets = _public("sts").only(~pl.col("family").is_in(unseen("family")))
    if any(feature_set.name == "meaning" for feature_set in inputs.sets):
        sets = sets.only(pl.lit(pl.Series(evenly(sets.pairs["domain"], MAX_CROSSED_PAIRS))))
    return _fitted(sets, inputs, device)


def _for_grading(unseen: Callable[[str], list], inputs: Inputs, device: jax.Device) -> PretrainedPrior:
    """Pool the shipped fits of the courses not under test. Features that have none use Mohler alone."""
    courses = {each["name"]: each for each in _shipped_courses(inputs)}
    if MOHLER not in courses or any(name.startswith("assignment") for name in unseen("domain")):
        rest = COURSES[MOHLER]().only(~pl.col("domain").is_in(unseen("domain")))
        if not any(feature_set.name in shipped.SETS for feature_set in inputs.sets):
            return _fitted(rest, inputs, device)
        courses.pop(MOHLER, None)
        if rest.pairs.height:
            courses = {MOHLER: _course(MOHLER, rest, inputs, device)} | courses
    left_out = [*unseen("course"), *(["beetle"] if FROM_BEETLE in unseen("family") else [])]
    if not (kept := [each for name, each in courses.items() if name not in left_out]):
        raise _seen_all()
    return pool_courses(kept)


def _for_ranking(unseen: Callable[[str], list], inputs: Inputs, device: jax.Device) -> PretrainedPrior:
    trecqa = _public("asr").only(~pl.col("part").is_in(["test", *unseen("part")]))
    parts = " and ".join(trecqa.pairs["part"].unique(maintain_order=True))
    in_mean = {f"TrecQA {parts}": trecqa} if parts else {}
    sources = {"Mohler's questions": question_lists(), **in_mean}
    return pool_sources(
        {name: each.corpus(inputs).dataset for name, each in sources.items()}, in_mean, device
    )


def question_lists() -> Loaded:
    """Build a second source for ranking: each Mohler question, with its assignment's references."""
    course = _public("sas")
    key = course.pairs.unique("prompt", maintain_order=True)
    questions = key.select("domain", text_a="prompt", group="prompt", right="text_a")
    candidates = key.select("domain", text_b="text_a").unique(maintain_order=True)
    pairs = questions.join(candidates, "domain", maintain_order="left_right").with_columns(
        task=pl.lit(tasks.ASR.name),
        prompt=pl.lit(""),
        label=(pl.col("text_b") == pl.col("right")).cast(pl.Float64),
    )
    return course._replace(pairs=pairs.drop("right"))


def _with_one_reference(course: Loaded) -> Loaded:
    """Keep one reference a question, as most keys have. The best of a dozen would match too well."""
    pairs = course.pairs.filter(evenly(course.pairs["question"], MAX_ANSWERS))
    return course._replace(pairs=pairs.drop("references"))


def _shipped_courses(inputs: Inputs) -> list[Course]:
    if inputs.own or inputs.functions or len(inputs.sets) != 1:
        return []
    file = shipped.read(inputs.sets[0].name).get(tasks.SAS.name)
    return file["courses"] if file and [file["fingerprint"]] == inputs.fingerprints() else []


def _course(name: str, answers: Loaded, inputs: Inputs, device: jax.Device) -> Course:
    return fit_course(name, answers.corpus(inputs).dataset, answers.label_range, device)


def _fitted(sets: Loaded, inputs: Inputs, device: jax.Device) -> PretrainedPrior:
    if not sets.pairs.height:
        raise _seen_all()
    names = sets.pairs["domain"].unique().sort().to_list()
    return fit_prior(sets.corpus(inputs).dataset, sets.label_range, names, device)


def _public(task: str) -> Loaded:
    return datasets.public("corpora").only(pl.col("task") == task)


def _values(pairs: pl.DataFrame | None, column: str) -> list[str]:
    return (
        [] if pairs is None or column not in pairs.columns else pairs[column].drop_nulls().unique().to_list()
    )


def _seen_all() -> InputError:
    return InputError("The shipped prior has seen all of this data. Use prior=weak, or other data.")
