"""This module loads the public corpora as tables of pairs.

Every table has the columns `task, domain, text_a, text_b, label`, and a few of its own. Labels keep the
corpus's own scale.
"""

import html
import math
import re
from itertools import pairwise
from pathlib import Path

import polars as pl

from stsjax.data.sources import LICENSED_STS, SOURCES, require
from stsjax.errors import InputError
from stsjax.files import data_folder

# These are the domains of Sultan et al. (2016), Section 5.
STS_DOMAINS = (
    "2012/MSRpar",
    "2013/SMT",
    "2014/OnWN",
    "2014/deft-forum",
    "2014/tweet-news",
    "2015/answers-forums",
    "2015/answers-students",
    "2015/belief",
    "2015/headlines",
    "2015/images",
)
MOHLER_DOMAINS = tuple(f"assignment {number}" for number in (1, 2, 3, 11, 12))
TRECQA_DOMAINS = ("what", "when", "who", "how many")

_PAIR_SCHEMA = {"text_a": pl.String, "text_b": pl.String, "label": pl.Float64}


def sts() -> pl.DataFrame:
    """Load every available SemEval pair that has a score from 0 to 5, with `year`, `family` and `part`."""
    require("sts")
    sets = {}
    for path in (file.local for file in SOURCES["sts"].files if file.path.endswith(".tsv")):
        name = path.stem.removesuffix(".test").replace(".train", "-train")
        sets[f"{path.parent.name}/{name}"] = _read_scored_sentences(path)
    for domain in LICENSED_STS.keys() - missing_sts():
        sets[domain] = _read_semeval(*(data_folder() / path for path in LICENSED_STS[domain]))
    return pl.concat(_name_sts_set(domain, sets[domain]) for domain in sorted(sets))


def sts_domains() -> pl.DataFrame:
    """Load the paper's ten STS domains, or nine if the licensed 2013 SMT set is absent."""
    return sts().filter(pl.col("domain").is_in(STS_DOMAINS))


def missing_sts() -> list[str]:
    """Return the domain names of the licensed STS sets that the user has not supplied."""
    return [
        domain
        for domain, paths in LICENSED_STS.items()
        if not all((data_folder() / path).is_file() for path in paths)
    ]


def _name_sts_set(domain: str, pairs: pl.DataFrame) -> pl.DataFrame:
    year, name = domain.split("/")
    return pairs.drop_nulls("label").select(
        pl.lit("sts").alias("task"),
        pl.lit(domain).alias("domain"),
        *_PAIR_SCHEMA,
        year=pl.lit(int(year), pl.Int64),
        family=pl.lit(name.removesuffix("-train")),
        part=pl.lit("train" if name.endswith("-train") else "test"),
    )


def _read_scored_sentences(path: Path) -> pl.DataFrame:
    rows = [(a, b, _score(score, path, line)) for line, (score, a, b) in enumerate(_fields(path, 3), 1)]
    return pl.DataFrame(rows, schema=_PAIR_SCHEMA, orient="row")


def _read_semeval(sentences: Path, gold: Path) -> pl.DataFrame:
    """Read SemEval's original layout: a file of sentence pairs and a file of scores, matched by line."""
    pairs, scores = _fields(sentences, 2), _scores(gold)
    if len(pairs) != len(scores):
        raise InputError(
            f"{sentences} has {len(pairs)} lines, but {gold.name} has {len(scores)}. "
            "Supply the full set, as public copies may hold only a sample of the sentences, or remove it."
        )
    rows = [(a, b, score) for (a, b), score in zip(pairs, scores, strict=True)]
    return pl.DataFrame(rows, schema=_PAIR_SCHEMA, orient="row")


def mohler() -> pl.DataFrame:
    """Load the 2,273 answers of Mohler et al. (2011), graded from 0 to 5, with `question` and `prompt`."""
    folder = require("mohler") / "ShortAnswerGrading_v2.0" / "data"
    prompts, references, answers = (_by_question(folder / "raw" / n) for n in ("questions", "answers", "all"))
    rows = []
    for question in _lines(folder / "docs" / "files"):
        if question.startswith("#"):  # The corpus's authors excluded these questions.
            continue
        path = folder / "scores" / question / "ave"
        scores, texts = _scores(path), answers.get(question, [])
        if len(scores) != len(texts):
            raise _damaged(str(path), f"it has {len(scores)} scores for {len(texts)} answers")
        domain = f"assignment {question.partition('.')[0]}"
        rows += [
            ("sas", domain, references[question][0], text, score, question, prompts[question][0])
            for text, score in zip(texts, scores, strict=True)
        ]
    return pl.DataFrame(rows, schema=["task", "domain", *_PAIR_SCHEMA, "question", "prompt"], orient="row")


def mohler_domains() -> pl.DataFrame:
    """Load the 1,182 answers to the five assignments that the paper uses."""
    return mohler().filter(pl.col("domain").is_in(MOHLER_DOMAINS))


# The corpus has punctuation that was encoded twice (mojibake). In some places only its first byte survives.
_MOJIBAKE = {"â€™": "'", "â€˜": "'", "â€œ": '"', "â€\x9d": '"', "â€”": " - ", "â": "'"}  # noqa: RUF001


def _by_question(path: Path) -> dict[str, list[str]]:
    """Read lines of the form `question-id text`, and return the cleaned texts grouped by question."""
    texts: dict[str, list[str]] = {}
    for line in _lines(path, errors="ignore"):
        question, _, text = line.partition(" ")
        for garbled, meant in _MOJIBAKE.items():
            text = text.replace(garbled, meant)
        # Only complete entities are decoded, because `&param` in an answer about C++ is not a pilcrow.
        text = re.sub(r"&\w+;", lambda entity: html.unescape(entity[0]), text.replace("<br>", " "))
        texts.setdefault(question, []).append(" ".join(text.split()))
    return texts


def trecqa() -> pl.DataFrame:
    """Load TrecQA's candidates, labelled 0 or 1, with `part`, `group` (the question's id) and `clean`.

    A question is clean if it has both a correct and an incorrect candidate. Correct candidates always come
    first.
    """
    folder = require("trecqa") / "xml"
    rows = [
        ("asr", "trecqa", question, candidate, label, part, group)
        for part in ("train", "dev", "test")
        for group, question, candidate, label in _candidates(folder / f"{part}-less-than-40.manual-edit.xml")
    ]
    pairs = pl.DataFrame(rows, schema=["task", "domain", *_PAIR_SCHEMA, "part", "group"], orient="row")
    return pairs.with_columns(clean=pl.col("label").n_unique().over("part", "group") == 2)


def trecqa_domains() -> pl.DataFrame:
    """Load the paper's 2,247 pairs from the clean dev and test questions. The domain is the question word."""
    word = pl.col("text_a").str.to_lowercase().str.extract(f"({'|'.join(TRECQA_DOMAINS)})")
    return trecqa().filter("clean", pl.col("part") != "train").with_columns(domain=word).drop_nulls("domain")


_TREEBANK_MARKS = {
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
    "``": '"',
    "''": '"',
}


def _candidates(path: Path) -> list[tuple[str, str, str, float]]:
    """Return (question id, question, candidate, label) for each candidate in a TrecQA file.

    Only the line after each opening tag is read. The other lines hold parses, and reveal the answer.
    """
    rows = []
    group = question = ""
    for tag, tokens in pairwise(_lines(path)):
        if opening := re.fullmatch(r"<QApairs id='(.+)'>", tag):
            group = opening[1]
        elif tag in ("<question>", "<positive>", "<negative>"):
            text = " ".join(_TREEBANK_MARKS.get(token, token) for token in tokens.split())
            if tag == "<question>":
                question = text
            else:
                rows.append((group, question, text, float(tag == "<positive>")))
    return rows


def _lines(path: Path, errors: str = "strict") -> list[str]:
    try:
        with path.open(encoding="utf-8-sig", errors=errors) as stream:
            return [line.removesuffix("\n") for line in stream]
    except UnicodeDecodeError as error:
        raise _damaged(str(path), "it is not UTF-8") from error


def _fields(path: Path, count: int) -> list[list[str]]:
    """Split each line at its tabs. Quotes are ordinary text."""
    rows = [[field.strip() for field in line.split("\t")] for line in _lines(path)]
    for line, row in enumerate(rows, 1):
        if len(row) != count:
            raise _damaged(f"{path}, line {line}", f"it has {len(row)} tab-separated fields, not {count}")
    return rows


def _scores(path: Path) -> list[float | None]:
    return [_score(text.strip(), path, line) for line, text in enumerate(_lines(path), 1)]


def _score(text: str, path: Path, line: int) -> float | None:
    if not text:
        return None
    try:
        score = float(text)
    except ValueError:
        score = math.nan
    if not 0 <= score <= 5:
        raise _damaged(f"{path}, line {line}", f"{text!r} is not a score from 0 to 5")
    return score


def _damaged(where: str, why: str) -> InputError:
    return InputError(
        f"Cannot read {where}: {why}. Restore the original file; `stsjax data fetch` does so for public sets."
    )
