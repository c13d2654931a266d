"""The word pairs of the Paraphrase Database (Ganitkevitch et al. 2013)."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from stsjax.data.sources import require
from stsjax.store import checksum

Paraphrases = Mapping[str, tuple[str, ...]]  # symmetric, in lower case

FILE_NAME = "ppdb-1.0-xxxl-lexical.extended.synonyms.uniquepairs"


def load_paraphrases() -> Paraphrases:
    return _read(require("ppdb") / FILE_NAME, paraphrases_checksum())


def paraphrases_checksum() -> str:
    return checksum(require("ppdb") / FILE_NAME)


@lru_cache(maxsize=1)
def _read(path: Path, _checksum: str) -> Paraphrases:
    paraphrases = defaultdict(list)
    with path.open(encoding="utf-8") as lines:
        for line in lines:
            first, _, second = line.removesuffix("\n").partition("\t")
            paraphrases[first].append(second)
            paraphrases[second].append(first)
    return {word: tuple(others) for word, others in paraphrases.items()}
