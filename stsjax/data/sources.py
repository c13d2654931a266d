"""This module lists the public data sets, their licence terms and their files, and finds them on disk."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from stsjax.errors import InputError, check_choice
from stsjax.files import data_folder
from stsjax.store import checksum


@dataclass(frozen=True)
class File:
    path: str  # relative to the data folder
    url: str  # pinned to a commit
    sha256: str
    size: int

    @property
    def local(self) -> Path:
        return data_folder() / self.path


@dataclass(frozen=True)
class Source:
    name: str
    title: str
    terms: str
    citation: str
    files: tuple[File, ...]
    opt_in: bool = False  # whether each user must accept the licence
    folder: str = ""  # its place in the data folder, if that is not its name

    @property
    def absent(self) -> list[File]:
        return [file for file in self.files if not file.local.is_file()]


def _files(name: str) -> tuple[File, ...]:
    manifest = Path(__file__).with_name("manifest.tsv").read_text(encoding="utf-8")
    return tuple(
        File(row["path"], row["url"], row["sha256"], int(row["bytes"]))
        for row in csv.DictReader(manifest.splitlines(), delimiter="\t")
        if row["path"].startswith(f"{name}/")
    )


SOURCES = {
    source.name: source
    for source in (
        Source(
            "sts",
            "SemEval 2012-2015 semantic textual similarity",
            "MSRpar: non-commercial use only (2012/MSRpar.LICENCE.html). answers-forums: CC BY-SA 3.0, "
            "with credit to Stack Exchange. images: CC BY-SA. The organisers name no licence for the others.",
            "Agirre et al., SemEval and *SEM, 2012 to 2015",
            _files("sts"),
        ),
        Source(
            "mohler",
            "Graded short answers from the University of North Texas",
            "The authors name no licence, and ask to be cited.",
            "Mohler, Bunescu and Mihalcea, ACL 2011",
            _files("mohler"),
        ),
        Source(
            "semeval2013",
            "Beetle and SciEntsBank: answers graded as correct or not",
            "CC BY-SA.",
            "Dzikovska et al., SemEval 2013",
            _files("semeval2013"),
        ),
        Source(
            "saf",
            "Short Answer Feedback: longer answers with partial credit",
            "MIT.",
            "Filighera et al., ACL 2022",
            _files("saf"),
        ),
        Source(
            "khan",
            "English and algebra answers, with the verdicts of people and of language models",
            "CC BY 4.0.",
            "Frohn, Burleigh and Chen, AIED 2025",
            _files("judged/khan"),
            folder="judged/khan",
        ),
        Source(
            "nq301",
            "Answers of question answering systems, with the verdicts of people and of GPT-4",
            "MIT. The questions are from Natural Questions, under CC BY-SA 3.0.",
            "Kamalloo et al., ACL 2023",
            _files("judged/nq301"),
            folder="judged/nq301",
        ),
        Source(
            "trecqa",
            "Answer sentence selection on TREC 8-13",
            "The questions are reported to be in the public domain. The candidates come from newswire, "
            "with no terms given.",
            "Wang, Smith and Mitamura, EMNLP-CoNLL 2007; Yao et al., NAACL 2013",
            _files("trecqa"),
        ),
        Source(
            "banking77",
            "Banking77: customers' queries, with 77 close intents",
            "CC BY 4.0.",
            "Casanueva et al., NLP4ConvAI 2020",
            _files("banking77"),
        ),
        Source(
            "clinc150",
            "CLINC150: queries to an assistant, with 150 intents or none",
            "CC BY 3.0.",
            "Larson et al., EMNLP 2019",
            _files("clinc150"),
        ),
        Source(
            "ppdb",
            "Word paraphrases from PPDB 1.0",
            "CC BY 3.0.",
            "Ganitkevitch, Van Durme and Callison-Burch, NAACL 2013",
            _files("ppdb"),
        ),
        Source(
            "alignment",
            "Gold word alignments: MSR RTE2 and Edinburgh++",
            "MSR RTE2 comes from Microsoft Research without a licence text: use it for research only. "
            "Edinburgh++: Apache 2.0.",
            "Brockett, MSR-TR-2007-77; Cohn, Callison-Burch and Lapata 2008; Thadani, Martin and White 2012",
            _files("alignment"),
        ),
        Source(
            "ud",
            "Universal Dependencies English EWT 2.16",
            "The annotations are CC BY-SA 4.0. The texts are from the LDC's English Web Treebank.",
            "Silveira et al., LREC 2014",
            _files("ud"),
        ),
        Source(
            "msrvid",
            "SemEval 2012 video descriptions (MSRvid)",
            "Each user must accept the licence of the Microsoft Research Video Description Corpus. "
            "The text may not be passed on.",
            "Agirre et al., SemEval 2012",
            _files("msrvid"),
            opt_in=True,
        ),
    )
}

# These STS sets need a licence. Each has a sentence file and a score file, relative to the data folder.
LICENSED_STS = {
    "2012/MSRvid": ("msrvid/STS2012-gold/STS.input.MSRvid.txt", "msrvid/STS2012-gold/STS.gs.MSRvid.txt"),
    "2012/MSRvid-train": (
        "msrvid/STS2012-train/STS.input.MSRvid.txt",
        "msrvid/STS2012-train/STS.gs.MSRvid.txt",
    ),
    "2013/SMT": ("sts/2013/STS.input.SMT.txt", "sts/2013/STS.gs.SMT.txt"),
}


def find(name: str) -> Source:
    check_choice("data set", name, SOURCES)
    return SOURCES[name]


def require(name: str) -> Path:
    """Return the folder of a data set, or raise an InputError if any of its files is missing."""
    source = find(name)
    if absent := source.absent:
        state = "is not" if len(absent) == len(source.files) else f"lacks {absent[0].path}"
        raise InputError(
            f"The data set {name!r} {state} in {data_folder()}. "
            f"Run `stsjax data fetch {name}`, or set STSJAX_DATA to the folder that holds it."
        )
    return data_folder() / (source.folder or name)


def checksums(names: Iterable[str]) -> dict[str, str]:
    """Return the SHA-256 digest of each file of these sets.

    `sts` includes any licensed sets that are present.
    """
    paths = []
    for name in names:
        require(name)
        paths += [file.path for file in SOURCES[name].files]
        if name == "sts":
            paths += [path for pair in LICENSED_STS.values() for path in pair]
    return {path: checksum(data_folder() / path) for path in paths if (data_folder() / path).is_file()}
