"""This module loads Khan and NQ301, in which people's labels stand beside language models' verdicts.

Each table has the columns of `courses`. It has the column `verdict` only if a judge is named.
"""

import polars as pl

from stsjax.data.sources import require
from stsjax.errors import check_choice
from stsjax.tasks import SAS


def khan(judge: str | None = None) -> pl.DataFrame:
    """Load the 800 answers of Frohn et al. (2025), labelled 1 or 0 by a majority of three people.

    Each line of a question's examples of right answers is a reference, and its criteria are the `rubric`. A
    verdict is a model's first one with the full rubric.
    """
    folder = require("khan")
    items, answers = (pl.read_csv(folder / f"{name}.csv") for name in ("items", "human_labels"))
    references = pl.col("correct_answer_examples").str.extract_all(r"\S[^\n]*\S|\S")
    items = items.select("item", prompt="question", references=references, rubric="criteria_for_scoring")
    answers = answers.join(items, "item", maintain_order="left")
    if judge is not None:
        verdicts = pl.read_csv(folder / "llm_labels.csv", null_values="NA").filter(rubric_type="Full")
        check_choice("judge of Khan:", judge, verdicts["model_name"].unique().sort())
        verdicts = verdicts.filter(model_name=judge).select("response_id", verdict="llm_1")
        answers = answers.join(verdicts, "response_id", "left", maintain_order="left")
    return _table(answers, "domain", "rubric", question="item", text_b="response", label="human_avg")


def nq301(judge: str | None = None) -> pl.DataFrame:
    """Load the 1,490 answers of question answering systems of Kamalloo et al. (2023), labelled 1 or 0."""

    def read(name: str, quote: str | None = None) -> pl.DataFrame:
        return pl.read_csv(
            require("nq301") / f"NQ301_{name}.tsv", separator="\t", infer_schema=False, quote_char=quote
        )

    gold = read("BEM", '"').select("Question", references=pl.col("Gold answers").str.split(" | "))
    answers = read("human").join(gold.unique("Question", keep="first"), "Question", maintain_order="left")
    is_right = pl.col("Acceptable?") == "Yes"
    if judge is not None:
        check_choice("judge of NQ301:", judge, ["GPT-4"])
        keys = ["Question", "Model answer"]
        verdicts = read("gpt-4").select(*keys, verdict=is_right).unique(keys, keep="first")
        answers = answers.join(verdicts, keys, "left", maintain_order="left")
    return _table(
        answers,
        domain=pl.lit("nq301"),
        question="id",
        prompt="Question",
        text_b="Model answer",
        label=is_right,
    )


def _table(answers: pl.DataFrame, *kept: str, **renamed: str | pl.Expr) -> pl.DataFrame:
    named = answers.with_columns(**renamed, task=pl.lit(SAS.name), text_a=pl.col("references").list.first())
    columns = dict.fromkeys(["task", *kept, *renamed, "prompt", "text_a", "references"])
    return named.select(*columns, "^verdict$", part=pl.lit("all"), student=pl.lit("")).with_columns(
        pl.col("^(label|verdict)$").cast(pl.Float64), pl.col("question").cast(pl.String)
    )
