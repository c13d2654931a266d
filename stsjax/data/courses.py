"""This module loads Beetle, SciEntsBank and SAF, sets of graded answers with one XML file per question.

Each table has the columns of `corpora`, with the course's module as `domain`, and also `question` (an id),
`prompt`, `references` (of which `text_a` is the first), `part` (the published split) and `student` (an id,
which is empty in SAF).
"""

import zipfile
from collections.abc import Iterable
from pathlib import PurePosixPath
from xml.etree import ElementTree

import polars as pl

from stsjax.data.sources import SOURCES, require
from stsjax.errors import InputError
from stsjax.tasks import SAS


def beetle() -> pl.DataFrame:
    """Load the 5,199 answers on basic electricity of Dzikovska et al. (2013), labelled 1 (correct) or 0."""
    return _semeval("beetle")


def scientsbank() -> pl.DataFrame:
    """Load the 10,804 answers on school science of Dzikovska et al. (2013), labelled 1 (correct) or 0."""
    return _semeval("sciEntsBank")


def saf() -> pl.DataFrame:
    """Load the 2,112 English answers of Filighera et al. (2022), labelled with their points.

    The set states no maximum, so `max_points` is the highest score that each question was given.
    """
    require("saf")
    files = (file.local for file in SOURCES["saf"].files if file.path.endswith(".xml"))
    pairs = _table((path.name, path.parent.name, path.read_bytes()) for path in files)
    return pairs.with_columns(max_points=pl.max("label").over("question"))


def _semeval(course: str) -> pl.DataFrame:
    path = require("semeval2013") / "semeval-3way.zip"
    try:
        with zipfile.ZipFile(path) as archive:
            names = sorted(name for name in archive.namelist() if f"/2way/{course}/" in name)
            return _table((name, _part(name), archive.read(name)) for name in names if name.endswith(".xml"))
    except zipfile.BadZipFile as error:
        raise _damaged(str(path), error) from error


def _part(name: str) -> str:
    """Return the split of a file in the archive: `training`, or a test split such as `unseen_answers`."""
    folder = PurePosixPath(name).parent.name
    return folder.removeprefix("test-").replace("-", "_") if folder.startswith("test-") else "training"


def _table(files: Iterable[tuple[str, str, bytes]]) -> pl.DataFrame:
    """Build the table from each file's name, split and XML.

    SAF's feedback reveals the grade, so is not read.
    """
    rows = []
    for name, part, content in files:
        try:
            question = ElementTree.fromstring(content)
        except ElementTree.ParseError as error:
            raise _damaged(name, error) from error
        references = [_tidy(each.text) for each in question.iter("referenceAnswer")]
        # Three of SAF's questions share one id in their XML, so the file name is used as the id.
        shared = {"question": PurePosixPath(name).stem, "prompt": _tidy(question.findtext("questionText"))}
        for answer in question.iter("studentAnswer"):
            score = answer.findtext("score")
            rows.append(
                {
                    "task": SAS.name,
                    "domain": question.get("module"),
                    "text_a": references[0],
                    "text_b": _tidy(answer.findtext("response", answer.text)),
                    "label": float(answer.get("accuracy") == "correct" if score is None else score),
                    **shared,
                    "references": references,
                    "part": part,
                    "student": _student(answer.get("id", "")) if score is None else "",
                }
            )
    return pl.DataFrame(rows)


def _student(answer_id: str) -> str:
    """Extract the student from a SemEval answer id, such as `sbj3` from one that ends in `.sbj3-l1.qa193`."""
    return answer_id.split(".")[-2].partition("-")[0]


def _tidy(text: str | None) -> str:
    return " ".join((text or "").split())


def _damaged(name: str, cause: Exception) -> InputError:
    return InputError(f"Cannot read {name}: {cause}. Restore the file with `stsjax data fetch`.")
