"""What the metrics are called, and how each is averaged."""

from typing import NamedTuple


class Metric(NamedTuple):
    title: str
    rule: str

    @property
    def name(self) -> str:
        """The title without the averaging method in parentheses."""
        return self.title.partition(" (")[0]


_TIES = "Tied scores get the expected value over their orders."
METRICS = {
    "pearson": Metric(
        "Pearson (size-weighted)",
        "The correlation within each domain, averaged with the domains' test sizes as weights. "
        "A domain where it is undefined is left out.",
    ),
    "pearson_pooled": Metric(
        "Pearson (pooled)",
        "One correlation over all of a task's test pairs. It also rewards telling the domains apart.",
    ),
    "spearman": Metric("Spearman (size-weighted)", "The rank correlation, averaged as Pearson's is."),
    "rmse": Metric(
        "RMSE",
        "The root mean squared error over all test pairs, with labels scaled to [0, 1]. Lower is better.",
    ),
    "rmse_points": Metric("RMSE in points", "The same error on the labels' own scale."),
    "log_score": Metric(
        "Log score",
        "The mean log predictive probability of the test labels. Labels that come in no steps have a "
        "density instead, on the scale [0, 1]. Higher is better.",
    ),
    "crps": Metric(
        "CRPS",
        "The continuous ranked probability score, with labels scaled to [0, 1]. It extends the absolute "
        "error to a predictive distribution. Lower is better.",
    ),
    "crps_points": Metric("CRPS in points", "The same score on the labels' own scale."),
    "accuracy": Metric(
        "Accuracy", "For pass/fail labels: the share whose prediction is on their side of the range's middle."
    ),
    "coverage": Metric("Coverage", "The share of test labels that lie inside their intervals."),
    "width": Metric("Interval width", "The intervals' mean width, as a share of the label range."),
    "interval_score": Metric(
        "Interval score", "The width, plus a penalty for each label outside its interval. Lower is better."
    ),
    "map": Metric(
        "MAP (raw)",
        f"Mean average precision over all questions. One with no right candidate scores zero. {_TIES}",
    ),
    "mrr": Metric(
        "MRR (raw)", f"Mean reciprocal rank of the first right candidate, over all questions. {_TIES}"
    ),
    "map_clean": Metric("MAP (clean)", "MAP over the questions that have both right and wrong candidates."),
    "mrr_clean": Metric("MRR (clean)", "MRR over the questions that have both right and wrong candidates."),
}


def size_name(train_size: int | None) -> str:
    return "all" if train_size is None else str(train_size)
