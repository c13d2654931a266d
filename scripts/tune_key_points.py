"""Fit the weights that say whether a part of an answer makes a key point, and test them on real answers.

    python scripts/tune_key_points.py [light encoder meaning]

They are fitted to key_points.csv, which is model-written and model-labelled, and to SciEntsBank's training
part. Three of its questions are joined into one, whose key points are their references. An answer to that
joins pupils' answers to them, of which some are left out. The test does the same with the unseen domains.
"""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

from stsjax.data import key_points
from stsjax.data.courses import scientsbank
from stsjax.data.key_points import KeyPoint
from stsjax.features.key_points import compared, match
from stsjax.features.sets import FeatureSet, extract, recipe_of
from stsjax.model.prior import KEY_POINT_WEIGHTS, UNFITTED_WEIGHTS, Prior
from stsjax.scoring.answers import FOUND

STRENGTH = 30  # scikit-learn's C
POINTS, TRAINING_ANSWERS, TEST_ANSWERS = 3, 6, 16  # of each joined question
ATTEMPTED = 0.75  # the share of a joined question's parts that an answer takes up
Answer = tuple[str, list[str], str, list[bool]]  # the prompt, the key points, the text, and which it makes


def written(rng: np.random.Generator) -> Iterator[Answer]:
    """Yield each model-written text alone, and then a few joined into a sentence or a paragraph."""
    texts = pl.read_csv(Path(__file__).with_name("key_points.csv"))
    for (prompt,), own in texts.group_by("prompt", maintain_order=True):
        points = own["key_point"].drop_nulls().unique(maintain_order=True).to_list()
        answers = [(own[row], "") for row in range(own.height)]
        for joint in [", and ", ". "] * 5:
            drawn = own[rng.permutation(own.height)].unique("key_point", keep="first", maintain_order=True)
            answers.append((drawn.head(int(rng.integers(2, 5))), joint))
        for parts, joint in answers:
            made = parts.filter(makes_it=1)["key_point"].to_list()
            text = joint.join(parts["text"].str.strip_chars_end("."))
            yield prompt, points, text, [point in made for point in points]


def real(rng: np.random.Generator, part: str, answers: int) -> Iterator[Answer]:
    questions = scientsbank().filter(part=part).partition_by("question", maintain_order=True)
    for chosen in rng.permutation(len(questions))[: len(questions) // POINTS * POINTS].reshape(-1, POINTS):
        own = [questions[number] for number in chosen]
        prompt, points = " ".join(each["prompt"][0] for each in own), [each["text_a"][0] for each in own]
        for _ in range(answers):
            rows = [each.row(rng.integers(each.height), named=True) for each in own]
            kept = rng.random(POINTS) < ATTEMPTED
            text = " ".join(row["text_b"] for row, keep in zip(rows, kept, strict=True) if keep)
            yield prompt, points, text, list(kept & [row["label"] == 1 for row in rows])


def as_pairs(answers: Iterator[Answer]) -> tuple[pl.DataFrame, np.ndarray]:
    prompts, texts, given, made = zip(*answers, strict=True)
    points = [[KeyPoint(text) for text in own] for own in texts]
    pairs = pl.DataFrame({"prompt": prompts, "text_a": list(map(key_points.joined, points)), "text_b": given})
    return pairs.with_columns(key_points.as_column(points), task=pl.lit("sas")), np.array(made)


def main(names: list[str]) -> None:
    rng = np.random.default_rng
    training, made = as_pairs(chain(written(rng(0)), real(rng(0), "training", TRAINING_ANSWERS)))
    test, truth = as_pairs(real(rng(0), "unseen_domains", TEST_ANSWERS))
    print(f"The test has {len(truth)} answers, which make {truth.mean():.0%} of their key points.")
    for name in names:
        feature_set, shipped = FeatureSet(name), KEY_POINT_WEIGHTS[name]
        terms = [term for term in shipped if term not in ("bias", *UNFITTED_WEIGHTS)]
        columns = compared(training, feature_set).with_columns(made=made.ravel())
        columns = columns.filter(pl.col(term) == 0 for term in UNFITTED_WEIGHTS)
        fit = LogisticRegression(C=STRENGTH, max_iter=1000).fit(columns[terms].to_numpy(), columns["made"])
        weights = np.round([*fit.intercept_, *fit.coef_[0]], 1).tolist()
        print(name, dict(zip(["bias", *terms], weights, strict=True)))

        matches = match(test, feature_set, shipped, Prior.named("shipped").rule_chances)
        probability = matches["probability"].to_numpy().reshape(truth.shape)
        cosine = extract(test, recipe_of(feature_set).for_likeness(feature_set)).columns["cosine"]
        r, plain = (np.corrcoef(each, truth.sum(axis=1))[0, 1] for each in (probability.sum(axis=1), cosine))
        right = np.mean((probability >= FOUND) == truth)
        print(f"  As shipped: {right:.1%} of points judged right, and r {r:.2f} with the number made.")
        print(f"  The cosine with all the points joined: r {plain:.2f}.")


if __name__ == "__main__":
    main(sys.argv[1:] or list(KEY_POINT_WEIGHTS))
