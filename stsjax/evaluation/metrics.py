"""This module measures how well predictions match labels, on arrays and on scored tables.

Below, y is a label and p a prediction. A metric that is undefined is NaN on arrays and null in tables.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy  # which imports scipy.stats on first use
from jaxtyping import Float, Int
from scipy.special import gammaln

from stsjax.data.label_range import round_to_step
from stsjax.errors import InputError, notify
from stsjax.tasks import TASKS

Values = Float[np.ndarray, " pair"]
Questions = Int[np.ndarray, " pair"]  # each pair's question, numbered from 0 without gaps
Answers = Int[np.ndarray, " pair"]  # the answer that each label belongs to, numbered from 0 without gaps
PROPER = ("log_score", "crps")  # These proper scoring rules are computed for each row, and averaged here.


def pearson(labels: Values, predictions: Values) -> float:
    """Return Pearson's correlation cov(y, p) / (sd(y) sd(p)), which is undefined if y or p is constant."""
    if _why_no_correlation(labels, predictions):
        return math.nan
    return float(scipy.stats.pearsonr(labels, predictions).statistic)


def spearman(labels: Values, predictions: Values) -> float:
    """Return Spearman's rank correlation. Tied values get their mean rank."""
    return pearson(scipy.stats.rankdata(labels), scipy.stats.rankdata(predictions))


def rmse(labels: Values, predictions: Values) -> float:
    """Return the root mean squared error, sqrt(mean (y - p)²)."""
    return math.sqrt(np.mean((labels - predictions) ** 2))


def coverage(labels: Values, lower: Values, upper: Values) -> float:
    """Return the fraction of labels with lower <= y <= upper."""
    return float(np.mean((lower <= labels) & (labels <= upper)))


def interval_width(lower: Values, upper: Values) -> float:
    """Return the mean width of the intervals."""
    return float(np.mean(upper - lower))


def interval_score(labels: Values, lower: Values, upper: Values, interval: float = 0.9) -> float:
    """Return the mean interval (Winkler) score, for which lower is better.

    A row's score is width + 2 miss / (1 - interval), where miss is the distance from y to the interval.
    """
    miss = np.abs(labels - np.clip(labels, lower, upper))
    return interval_width(lower, upper) + 2 * float(miss.mean()) / (1 - interval)


def quadratic_kappa(labels: Values, predictions: Values, low: float, high: float, step: float) -> float:
    """Return Cohen's kappa with quadratic weights.

    This is 1 - mean (y - g)² / (var y + var g + (mean y - mean g)²), where g is the prediction rounded to the
    scale. Labels are never rounded. Distances are in points, so grades that nobody received still count.
    Kappa is undefined if y and g both equal the same constant.
    """
    grades = _rounded_grades(predictions, low, high, step)
    if np.ptp(np.concatenate([labels, grades])) < 1e-9 * step:
        return math.nan
    chance = labels.var() + grades.var() + (labels.mean() - grades.mean()) ** 2
    return float(1 - np.mean((labels - grades) ** 2) / chance)


def exact_agreement(labels: Values, predictions: Values, low: float, high: float, step: float) -> float:
    """Return the fraction of predictions that equal their label once rounded to the scale."""
    return float(np.mean(np.abs(labels - _rounded_grades(predictions, low, high, step)) / step < 1e-9))


def adjacent_agreement(labels: Values, predictions: Values, low: float, high: float, step: float) -> float:
    """Return the fraction of predictions that are at most one step from their label once rounded."""
    return float(np.mean(np.abs(labels - _rounded_grades(predictions, low, high, step)) / step < 1 + 1e-9))


def error_variance(labels: Values, answers: Answers) -> float:
    """Estimate the variance of a label around its answer's true score, as the pooled within-answer variance.

    For c labels of N answers, this is sum (y - its answer's mean)² / (c - N). It is undefined if no answer
    has two labels.
    """
    counts = np.bincount(answers)
    if len(counts) == len(labels):
        return math.nan
    means = np.bincount(answers, labels) / counts
    return float(np.sum((labels - means[answers]) ** 2) / (len(labels) - len(counts)))


def prmse(labels: Values, predictions: Values, answers: Answers) -> float:
    """Return the proportional reduction in mean squared error (PRMSE) of Loukina et al. (2020).

    This is 1 - (mean squared error against the true scores) / (variance of the true scores). Both terms are
    estimated from the labels and corrected for the `error_variance`, by the formulas in
    docs/methods/metrics.md.
    PRMSE is undefined if that variance is, or if it accounts for all the variation between answers.
    """
    counts, error = np.bincount(answers), error_variance(labels, answers)
    means, predicted = (np.bincount(answers, values) / counts for values in (labels, predictions))
    scatter = counts @ (means - labels.mean()) ** 2 - (len(counts) - 1) * error
    if len(counts) < 2 or np.ptp(labels) == 0 or not scatter > 0:
        return math.nan
    true_variance = scatter / (len(labels) - counts @ counts / len(labels))
    true_error = (counts @ (means - predicted) ** 2 - len(counts) * error) / len(labels)
    return float(1 - true_error / true_variance)


def average_precision(labels: Values, scores: Values, questions: Questions) -> Float[np.ndarray, " question"]:
    """Return each question's average precision, in expectation over random orderings of tied scores.

    In a tie of n candidates of which r are correct, position j holds a correct one with probability r / n.
    Given that it does, the tie's earlier positions hold (j - 1)(r - 1) / (n - 1) correct ones on average. A
    question with no correct candidate scores 0.
    """
    question, rank, j, n, r, right_above = _positions(labels, scores, questions)
    precision = (right_above + 1 + (j - 1) * (r - 1) / np.maximum(n - 1, 1)) / rank
    return np.bincount(question, r / n * precision) / np.maximum(np.bincount(questions, labels), 1)


def reciprocal_rank(labels: Values, scores: Values, questions: Questions) -> Float[np.ndarray, " question"]:
    """Return each question's reciprocal rank, in expectation over random orderings of tied scores.

    In a tie of n candidates of which r are correct, the first correct one is at position j with probability
    C(n - j, r - 1) / C(n, r). A question with no correct candidate scores 0.
    """
    question, rank, j, n, r, right_above = _positions(labels, scores, questions)
    possible = (right_above == 0) & (r > 0) & (j <= n - r + 1)
    j, n, r = j[possible], n[possible], r[possible]
    chance = np.zeros(len(rank))
    chance[possible] = np.exp(_log_choose(n - j, r - 1) - _log_choose(n, r))
    return np.bincount(question, chance / rank)


def score_domains(scored: pl.DataFrame, interval: float = 0.9) -> pl.DataFrame:
    """Return every metric for every domain, as rows of `task, domain, metric, value, n_test`.

    `scored` needs `task, domain, label, prediction`, with labels scaled to [0, 1], and `group` for a ranking
    task. It may have `lower` and `upper`, the bounds of intervals whose nominal coverage is `interval`.
    It may also have each row's `log_score` and `crps`, and the `span` of the labels' own scale.
    Unlabelled rows are ignored.
    """
    rows = [
        (task, domain, metric, value, part.height)
        for (task, domain), part in _labelled(scored).partition_by("task", "domain", as_dict=True).items()
        for metric, value in (
            _ranking_metrics(part)
            if TASKS[task].ranked
            else _correlations(part) | _error_metrics(part, interval)
        ).items()
    ]
    names = {"task": pl.String, "domain": pl.String, "metric": pl.String}
    return pl.DataFrame(rows, names | {"value": pl.Float64, "n_test": pl.Int64}, orient="row").fill_nan(None)


def score_tasks(scored: pl.DataFrame, interval: float = 0.9) -> pl.DataFrame:
    """Return every metric for every task, as rows of `task, metric, value`.

    The input is as in `score_domains`.

    `pearson` and `spearman` are means over domains, weighted by size. The others pool the task's rows or
    questions. A notice names the domains that have no correlation.
    """
    rows = [
        (task, metric, value)
        for (task,), part in _labelled(scored).partition_by("task", as_dict=True).items()
        for metric, value in (
            _ranking_metrics(part)
            if TASKS[task].ranked
            else _mean_correlations(part) | _error_metrics(part, interval)
        ).items()
    ]
    schema = {"task": pl.String, "metric": pl.String, "value": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def _labelled(scored: pl.DataFrame) -> pl.DataFrame:
    """Return the labelled rows with the columns that the metrics use, after checking their predictions."""
    bad = (scored["label"].is_not_null() & ~scored["prediction"].is_finite().fill_null(False)).arg_true()
    if len(bad):
        raise InputError(f"Row {bad[0] + 1} has a label but no finite prediction. Score it, or leave it out.")
    numbers = [
        name for name in ("label", "prediction", "lower", "upper", *PROPER, "span") if name in scored.columns
    ]
    names = [name for name in ("task", "domain", "group") if name in scored.columns]
    return scored.select(*names, pl.col(numbers).cast(pl.Float64)).drop_nulls("label")


def _arrays(part: pl.DataFrame) -> tuple[Values, Values]:
    return part["label"].to_numpy(), part["prediction"].to_numpy()


def _correlations(part: pl.DataFrame) -> dict[str, float]:
    return {"pearson": pearson(*_arrays(part)), "spearman": spearman(*_arrays(part))}


def _mean_correlations(part: pl.DataFrame) -> dict[str, float]:
    domains = part.partition_by("domain", as_dict=True)
    kept, left_out = [], []
    for (domain,), rows in domains.items():
        if reason := _why_no_correlation(*_arrays(rows)):
            left_out.append(f"{domain!r} ({reason})")
        else:
            kept.append(rows)
    if left_out:
        notify(
            f"The correlation is undefined in {len(left_out)} of {len(domains)} {part['task'][0]} domains, "
            f"which are left out of its mean: {', '.join(left_out[:5])}{', ...' if left_out[5:] else '.'}"
        )
    sizes = [rows.height for rows in kept]
    means = {
        metric.__name__: float(np.average([metric(*_arrays(rows)) for rows in kept], weights=sizes))
        if kept
        else math.nan
        for metric in (pearson, spearman)
    }
    return means | {"pearson_pooled": pearson(*_arrays(part))}


def _error_metrics(part: pl.DataFrame, interval: float) -> dict[str, float]:
    labels, predictions = _arrays(part)
    metrics = {"rmse": rmse(labels, predictions)}
    if np.isin(labels, (0, 1)).all():
        metrics["accuracy"] = float(np.mean((predictions >= 0.5) == labels))
    if all(name in part.columns and not part[name].has_nulls() for name in ("lower", "upper")):
        lower, upper = part["lower"].to_numpy(), part["upper"].to_numpy()
        metrics["coverage"] = coverage(labels, lower, upper)
        metrics["width"] = interval_width(lower, upper)
        metrics["interval_score"] = interval_score(labels, lower, upper, interval)
    metrics |= _proper_scores(part)
    if "span" in part.columns:
        metrics |= {
            f"{name}_points": metrics[name] * part["span"][0] for name in ("rmse", "crps") if name in metrics
        }
    return metrics


def _proper_scores(part: pl.DataFrame) -> dict[str, float]:
    means = {name: float(part[name].to_numpy().mean()) for name in PROPER if name in part.columns}
    return {name: mean for name, mean in means.items() if not math.isnan(mean)}


def _ranking_metrics(part: pl.DataFrame) -> dict[str, float]:
    labels, scores = _arrays(part)
    numbers: dict[tuple[str, str], int] = {}
    keys = zip(part["domain"].to_list(), part["group"].to_list(), strict=True)
    questions = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    right = np.bincount(questions, labels)
    clean = (right > 0) & (right < np.bincount(questions))
    precision = average_precision(labels, scores, questions)
    reciprocal = reciprocal_rank(labels, scores, questions)
    return {
        "map": precision.mean(),
        "mrr": reciprocal.mean(),
        "map_clean": precision[clean].mean() if clean.any() else math.nan,
        "mrr_clean": reciprocal[clean].mean() if clean.any() else math.nan,
        "questions": float(len(clean)),
        "questions_clean": float(clean.sum()),
    } | _proper_scores(part)


def _why_no_correlation(labels: Values, predictions: Values) -> str | None:
    if len(labels) < 2:
        return "fewer than two rows"
    if np.ptp(labels) == 0:
        return "all labels are equal"
    if np.ptp(predictions) == 0:
        return "all predictions are equal"
    return None


def _rounded_grades(predictions: Values, low: float, high: float, step: float) -> Values:
    return np.maximum(round_to_step(predictions, low, high, step), low)


class _Positions(NamedTuple):
    """These arrays describe each position in each question's ranking.

    A tie is a run of one or more equal scores.
    """

    question: Int[np.ndarray, " pair"]
    rank: Int[np.ndarray, " pair"]  # the rank within the question, from 1
    in_tie: Int[np.ndarray, " pair"]  # the position within the tie, from 1
    tied: Int[np.ndarray, " pair"]  # the number of candidates in the tie
    right_tied: Int[np.ndarray, " pair"]  # the number of correct candidates in the tie
    right_above: Int[np.ndarray, " pair"]  # the number of correct candidates ranked above the tie


def _positions(labels: Values, scores: Values, questions: Questions) -> _Positions:
    order = np.lexsort((-scores, questions))
    question, score, index = questions[order], scores[order], np.arange(len(order))
    opens_tie = np.append(True, (question[1:] != question[:-1]) | (score[1:] != score[:-1]))
    tie, edges = opens_tie.cumsum() - 1, np.append(index[opens_tie], len(order))
    top, start, end = np.searchsorted(question, question), edges[tie], edges[tie + 1]
    right = np.append(0, np.cumsum(labels[order] == 1))
    return _Positions(
        question=question,
        rank=index - top + 1,
        in_tie=index - start + 1,
        tied=end - start,
        right_tied=right[end] - right[start],
        right_above=right[start] - right[top],
    )


def _log_choose(n: Int[np.ndarray, " pair"], k: Int[np.ndarray, " pair"]) -> Float[np.ndarray, " pair"]:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
