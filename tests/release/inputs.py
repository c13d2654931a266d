"""The tables and files that the cases read: rows of the embedded example, and a small model-written FAQ.

Each new shape of tree takes about ten seconds to compile. So the fits of a task share one shape: two domains
for STS and ASR, and four questions with four to seven labels each for SAS.
"""

from pathlib import Path

import polars as pl

from stsjax.data.example import example

ROWS = example().with_row_index("id").with_columns(pl.format("row{}", "id").alias("id"))
POSITION = pl.int_range(pl.len())
NO_LABEL = pl.lit(None, pl.Float64)


def _rows(task, domains, start, stop, *, within="domain"):
    """Rows `start` to `stop` of each domain, or of each group that `within` names."""
    rows = ROWS.filter(pl.col("task") == task, pl.col("domain").is_in(domains))
    return rows.filter(POSITION.over(within).is_between(start, stop, closed="left"))


def sts(start, stop, domains=("news", "captions")):
    return _rows("sts", domains, start, stop).drop("prompt", "group")


def sas(start, stop, domains=("biology",)):
    """Answers `start` to `stop` of each question's twelve."""
    return _rows("sas", domains, start, stop, within="prompt").drop("group")


def asr(start, stop, domains=("helpdesk", "trivia")):
    """Each six rows are one question's candidates."""
    return _rows("asr", domains, start, stop).drop("prompt")


def stack(*tables):
    return pl.concat(tables, how="diagonal")


def elsewhere(table):
    return table.with_columns(domain=pl.lit("elsewhere"))


def numbered(table, column):
    """Name the questions Q1, Q2 and so on, anew in each domain."""
    number = pl.col("prompt").rle_id().over("domain") + 1
    return table.with_columns(pl.format("Q{}", number).alias(column))


def with_numbers(table):
    """Two numeric columns in place of the texts."""
    a, b = (pl.col(name).str.to_lowercase().str.split(" ") for name in ("text_a", "text_b"))
    overlap = a.list.set_intersection(b).list.len() / a.list.set_union(b).list.len()
    return table.with_columns(overlap=overlap, length=b.list.len().cast(pl.Float64)).drop("text_a", "text_b")


def relabelled(table):
    """The first row, with its label at the other end of the range."""
    top = 1 if table["task"][0] == "asr" else 5
    return table.head(1).with_columns(label=top - pl.col("label"))


FAQ = pl.DataFrame(
    [
        ("join", "How do I get a library card?"),
        ("lost", "What should I do if I have lost my card?"),
        ("renew", "How can I renew a book that I have borrowed?"),
        ("fine", "How much is the fine for a late return?"),
        ("reserve", "Can I reserve a book that is on loan?"),
        ("hours", "When is the library open?"),
        ("print", "Where can I print or scan a document?"),
        ("room", "How do I book a study room?"),
        ("wifi", "Is there free wifi in the building?"),
        ("donate", "Can I donate my old books?"),
        ("ebook", "How do I borrow ebooks and audiobooks?"),
        ("story", "Do you have story time for children?"),
    ],
    schema=["id", "question"],
    orient="row",
)
QUERIES = pl.DataFrame(
    [
        ("I want to sign up for a card", "join"),
        ("my card has gone missing", "lost"),
        ("keep my borrowed book for longer", "renew"),
        ("what does it cost if I return it late", "fine"),
        ("are you open on Sunday", "hours"),
        ("I need to print my essay", "print"),
        ("a quiet room for our study group", "room"),
        ("listen to audiobooks on my phone", "ebook"),
    ],
    schema=["query", "right entry"],
    orient="row",
)
MORE_QUERIES = pl.DataFrame(
    {"query": ["my card has gone missing", "give away a box of books"], "right entry": ["join", "donate"]}
)
NEW_QUERIES = pl.DataFrame({"query": ["wifi password", "put a book on hold", "who painted the Mona Lisa"]})


def write_files(folder: Path):
    """The files that the commands read."""
    answers = numbered(sas(0, 9), "question").with_columns(student=POSITION.over("prompt") + 1)
    # One ungraded answer is blank, and one repeats a graded answer in capitals.
    text = (
        pl.when(question="Q1", student=9)
        .then(pl.lit(None))
        .when(question="Q2", student=9)
        .then(pl.col("text_b").first().over("question").str.to_uppercase())
        .otherwise("text_b")
    )
    answers = answers.with_columns(
        text_b=text,
        given=pl.when(pl.col("student") <= 6).then("label"),
        maximum=pl.col("question").replace_strict({"Q1": 5, "Q2": 10, "Q3": 5, "Q4": 2}),
    )
    points = (pl.col("given") * pl.col("maximum") / 5).round(2)

    def long(rows, points):
        return rows.select(
            "id",
            pl.col("prompt").alias("Question text"),
            pl.col("text_a").alias("Model answer"),
            pl.col("text_b").alias("Student answer"),
            points.alias("Points"),
        )

    wide = answers.select(Student=pl.format("s{}", "student")).unique(maintain_order=True)
    for (name,), rows in answers.group_by("question", maintain_order=True):
        wide = wide.hstack(rows.select(pl.col("text_b").alias(name), points.alias(f"{name} points")))
    other_references = ["Sugar and oxygen are built from CO2 and water.", "They transport O2.", None, None]
    key = answers.unique("question", maintain_order=True).select(
        pl.col("question").alias("Question"),
        pl.col("prompt").alias("Question text"),
        pl.col("text_a").alias("Reference"),
        pl.Series("Reference 2", other_references),
        pl.col("maximum").alias("Max points"),
    )
    later = stack(relabelled(sas(0, 1)), sas(9, 10), sas(10, 12).with_columns(label=NO_LABEL))
    tables = {
        "long": long(answers, pl.col("given")),
        "max_points": long(answers, points).with_columns(answers["maximum"].alias("Max points")),
        "wide": wide,
        "key": key,
        "later": long(later, pl.col("label")),
        "sts": stack(sts(0, 10), sts(10, 13).with_columns(label=NO_LABEL)),
        "sts_new": sts(20, 28),
        "sts_all": sts(0, 40),
        "numbers": with_numbers(sts(0, 40)),
        "asr": stack(asr(0, 24), asr(24, 30).with_columns(label=NO_LABEL)).drop("id"),
        "mixed": stack(sts(20, 23), sas(10, 11), asr(30, 36)),
        "faq": FAQ,
        "queries": QUERIES,
        "new_queries": NEW_QUERIES,
    }
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
