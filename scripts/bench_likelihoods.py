"""Measure the likelihoods' accuracy and speed. docs/methods/likelihoods.md has the figures.

    python scripts/bench_likelihoods.py [beetle] [mohler] [graders] [speed] [--seeds 20] [--short]

`--short` runs two chains of 300 draws in the accuracy parts, and repeats no fit that has not converged.
"""

import argparse
import warnings
from dataclasses import replace

import jax
import numpy as np
import polars as pl
from clock import cpu_seconds
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from stsjax import Notice, Prior
from stsjax.config import Settings
from stsjax.data import corpora, courses, sources
from stsjax.data.label_range import LabelRange
from stsjax.data.pairs import Pairs, as_pairs
from stsjax.evaluation import metrics
from stsjax.experiments import datasets, results
from stsjax.experiments.folds import run_folds
from stsjax.experiments.pretraining.recipes import pretrain_without
from stsjax.experiments.protocols import learning_curves
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.design import Design, build_design
from stsjax.fitting.fit import fit_model
from stsjax.fitting.peers import NO_PEERS
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.scoring.inputs import Inputs

INPUTS = Inputs.of(Settings())
MARKS, PASS_FAIL = LabelRange(0.0, 5.0), LabelRange(0.0, 1.0)
SHORT = Sampler(chains=2, warmup=100, draws=300)
# One long chain spends least on warm-up. Its ESS varies severalfold from run to run, so the best one counts.
TIMED_NUTS = [Sampler("nuts", 1, 500, 3000, target_accept) for target_accept in (0.7, 0.8, 0.9)]
PER_QUESTION, SIZES, TIMED_ROWS, SEED = 10, (20, 75, 175), 600, 2016
BINS = 10  # of equal width, for the expected calibration error
STRENGTHS = (0.3, 1, 3, 10, 30, 100)  # the head's C


def dataset_of(table: pl.DataFrame) -> Dataset:
    pairs = as_pairs(table, task=None, levels=["domain"], need_text=True)
    return INPUTS.read(Pairs(pairs, ["domain"]))


def shipped(label_range: LabelRange, likelihood: str = "auto", step: float | None = None) -> Settings:
    return Settings(likelihood=likelihood, step=step).resolved(label_range, INPUTS.pretrained())


def beetle(seeds: int, sampler: Sampler) -> None:
    """Compare the likelihoods with logistic heads on all of Beetle, under a prior that has not seen it."""
    corpus = datasets.public("beetle").corpus(INPUTS)
    pairs = corpus.pairs
    unseen = Prior.named("shipped").resolved(
        {"sas": pretrain_without("sas", pairs, INPUTS, jax.devices("cpu")[0])}
    )
    dataset = corpus.for_model(np.arange(pairs.height), unseen)
    peers = NO_PEERS.with_answers(dataset.unlabelled())
    question, rows = pairs["question"].rank("dense").to_numpy() - 1, []
    for seed in range(seeds):
        drawn = pairs.select(pl.int_range(pl.len()).shuffle(seed).over("question") < PER_QUESTION)
        train, chances = drawn.to_series().to_numpy(), {}
        for likelihood in ("auto", "gaussian"):
            settings = Settings(prior=unseen, label_range=PASS_FAIL, likelihood=likelihood, step=1.0)
            design = build_design(dataset[train], settings, peers)
            model = fit_model(design, sampler, seed, "cpu")
            chances[design.choice.name] = model.predict(dataset[~train].unlabelled()).probabilities()[1.0]
        label = dataset.label[~train]
        for name, chance in (chances | heads(corpus.dataset, question, train)).items():
            error = np.bincount(np.minimum(chance * BINS, BINS - 1).astype(int), label - chance)
            right = np.mean((chance > 0.5) == label)
            rows.append((name, log_loss(label, chance), np.abs(error).sum() / len(label), right))
    table = pl.DataFrame(rows, ["model", "log loss", "calibration error", "accuracy"], orient="row")
    worst = pl.max("calibration error").alias("its worst seed")
    print(table.group_by("model").agg(pl.all().mean(), worst).sort("log loss"))


def heads(dataset: Dataset, question: np.ndarray, train: np.ndarray) -> dict[str, np.ndarray]:
    """Predict with logistic heads on the embedding: one for all questions, one for each, and their sum."""
    assert dataset.embedding is not None
    shared = sparse.csr_array(np.column_stack([dataset.embedding, np.ones(len(dataset))]))
    moved = shared.indices + shared.shape[1] * np.repeat(question, np.diff(shared.indptr)).astype(np.int32)
    own = sparse.csr_array((shared.data, moved, shared.indptr))  # each question has columns of its own
    found = {}
    for name, parts in {"shared": [shared], "by question": [own], "both": [shared, own]}.items():
        x = sparse.hstack(parts).tocsr()
        for strength in STRENGTHS:
            head = LogisticRegression(C=strength, max_iter=1000).fit(x[train], dataset.label[train])
            found[f"head, {name}, C={strength}"] = head.predict_proba(x[~train])[:, 1]
    return found


def mohler(seeds: int, sampler: Sampler) -> None:
    """Compare the likelihoods on the learning curves of `stsjax run data=mohler_domains`."""
    tested, device = datasets.public("mohler_domains").corpus(INPUTS), jax.devices("cpu")[0]
    prior = Prior.named("shipped").resolved({"sas": pretrain_without("sas", tested.pairs, INPUTS, device)})
    lengths = {"chains": sampler.chains, "warmup": sampler.warmup, "draws": sampler.draws}
    methods = {
        name: Settings(prior=prior, label_range=MARKS, likelihood=name, **lengths)
        for name in ("auto", "gaussian")
    }
    for size in SIZES:
        folds = learning_curves(tested, methods, [size], seeds, SEED, keep_together=True)
        outcomes = run_folds(folds, SEED, device)
        by_split = results.score(outcomes)[0]
        for name in methods:
            own = [each for each in outcomes if each.fold.model == name]
            means = dict(by_split.filter(model=name).group_by("metric").agg(pl.mean("value")).iter_rows())
            scored = pl.concat(each.scored() for each in own)
            label, prediction, lower, upper = (
                scored.select("label", "prediction", "lower", "upper").to_numpy().T
            )
            by_value = np.digitize(prediction, np.linspace(prediction.min(), prediction.max(), 4)[1:-1])
            by_count = np.digitize(prediction, np.quantile(prediction, [1 / 3, 2 / 3]))
            print(size, name, sorted({each.choice.name for each in own if each.choice}), end=" ")
            print(
                ", ".join(
                    f"{key} {means[key]:.4f}" for key in ("pearson", "interval_score", "coverage", "width")
                )
            )
            for what, third in {"range": by_value, "rows": by_count}.items():
                parts = (third == each for each in range(3))
                covered = [
                    f"{metrics.coverage(label[at], lower[at], upper[at]):.3f} of {at.sum()}" for at in parts
                ]
                print(f"    coverage by thirds of the predictions' {what}: {', '.join(covered)}", flush=True)


def graders(seeds: int, sampler: Sampler) -> None:
    """Fit Mohler's two graders on three assignments, first with no shared answer and then with all."""
    table = corpora.mohler().filter(pl.col("domain").is_in([f"assignment {number}" for number in (1, 2, 3)]))
    folder = sources.require("mohler") / "ShortAnswerGrading_v2.0/data/scores"
    dataset = dataset_of(table)
    questions, by_grader = table["question"].unique(maintain_order=True), []
    for name in ("me", "other"):
        label = np.concatenate([np.loadtxt(folder / question / name) for question in questions])
        by_grader.append(replace(dataset, label=label, grader=pl.repeat(name, len(label), eager=True)))
        print(f"The mean grade of {name!r} is {label.mean():.2f}")
    half = np.random.default_rng(SEED).random(len(dataset)) < 0.5
    settings = Settings(prior="weak", label_range=MARKS)
    for what, rows in {
        "no answer": by_grader[0][half] + by_grader[1][~half],
        "all": by_grader[0] + by_grader[1],
    }.items():
        posterior = fit_model(build_design(rows, settings), sampler, SEED, "cpu").posterior
        for site in ("severity", "grader_noise"):
            points = MARKS.high * posterior.flat(site)
            print(f"Sharing {what}: {site} {points.mean(axis=0).round(2)}, sd {points.std(axis=0).round(2)}")


def speed(seeds: int, sampler: Sampler) -> None:
    """Compare the smallest bulk ESS per CPU second with NUTS's, with warm-up and without compilation."""
    table = corpora.mohler().filter(~pl.col("domain").is_in(corpora.MOHLER_DOMAINS))
    marks = dataset_of(table.sample(TIMED_ROWS, seed=SEED))
    table = courses.scientsbank().filter(part="training")
    table = table.filter(pl.col("question").rank("dense") <= marks.groups.n_unique())
    passes = dataset_of(table.sample(TIMED_ROWS, seed=SEED))
    for name, dataset, label_range in [
        ("censored", marks, MARKS),
        ("ordinal", marks, MARKS),
        ("bernoulli", passes, PASS_FAIL),
    ]:
        design = build_design(dataset, shipped(label_range, name, step=0.5 if name == "ordinal" else None))
        ours, theirs = rate(design, Sampler()), max(rate(design, each) for each in TIMED_NUTS)
        print(f"{name}: {ours:.0f} against {theirs:.1f}, or {ours / theirs:.0f} times NUTS", flush=True)


def rate(design: Design, sampler: Sampler) -> float:
    """Return the smallest bulk ESS per CPU second. The time includes any extension of the chains."""
    fit = SamplingJob(design.spec, design.data, (SEED,))
    [(_, posterior)], seconds = cpu_seconds(lambda: list(sample([fit], sampler)))
    print(f"  {sampler.name}: {posterior.diagnostics} in {seconds:.1f} CPU seconds", flush=True)
    return posterior.diagnostics.min_ess_bulk / seconds


def main() -> None:
    parts = {part.__name__: part for part in (beetle, mohler, graders, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--short", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    pl.Config(tbl_rows=-1, float_precision=3)
    for name in args.parts:
        parts[name](args.seeds, SHORT if args.short else Sampler())


if __name__ == "__main__":
    main()
