"""Draw the manual's learning curves from a run of `experiment=benchmark`.

python scripts/draw_curves.py runs/FOLDER
"""

import sys
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "learning-curves.png"
TASKS = {"sts": "Nine SemEval domains", "sas": "Five assignments of graded answers"}
METHODS = {
    "adaptive": "stsjax",
    "augmentation": "Feature augmentation",
    "embedding_ridge": "Ridge on the embedding",
    "cosine": "The encoder's cosine",
}


def main(run: Path) -> None:
    summary = pl.read_csv(run / "summary.csv").filter(pl.col("train_size") > 0, metric="pearson")
    figure = Figure(figsize=(8, 3), layout="constrained")
    for axes, (task, title) in zip(figure.subplots(1, 2), TASKS.items(), strict=True):
        for (method, name), marker in zip(METHODS.items(), "os^d", strict=True):
            curve = summary.filter(task=task, model=method).sort("train_size")
            axes.plot(curve["train_size"].cast(pl.String), curve["mean"], marker=marker, label=name)
        axes.set(title=title, xlabel="Labels a domain", ylabel="Pearson's r")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(PICTURE)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
