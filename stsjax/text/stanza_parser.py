"""This module gets words, lemmas and dependency heads from Stanza, which it imports only when needed."""

import hashlib
import json
import tempfile
import textwrap
import threading
from collections.abc import Iterable, Sequence
from functools import lru_cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from stsjax import progress
from stsjax.errors import InputError
from stsjax.files import cache_folder
from stsjax.store import Store, checksum
from stsjax.text.device import torch_device

# A word is its text, its lemma, and the index of its head within the whole text (-1 for a root).
Word = tuple[str, str, int]

PROCESSORS = ("tokenize", "pos", "lemma", "depparse")
# Stanza also loads these models if a processor's model depends on them.
SUPPORTING_MODELS = ("mwt", "pretrain", "forward_charlm", "backward_charlm")
TEXTS_PER_BATCH = 256
PARAGRAPH_CHARACTERS = 1000

_lock = threading.Lock()


def parse(texts: Iterable[str], parser: str) -> dict[str, list[Word]]:
    """Return the parsed words of each distinct text, using the cache where possible.

    `parser` is "stanza", or the path of a folder that holds Stanza's English models.
    """
    distinct = sorted(set(texts), key=lambda text: (len(text), text))
    folder, models = _folder(parser), models_checksum(parser)
    store = Store("parses", {"models": models})
    records = store.read(distinct)
    missing = [text for text in distinct if text not in records]
    with progress.bar("Parsing", len(missing), unit=" texts") as bar:
        for start in range(0, len(missing), TEXTS_PER_BATCH):
            batch = missing[start : start + TEXTS_PER_BATCH]
            with _lock:
                documents = _pipeline(folder, models, torch_device()).bulk_process(
                    [_paragraphs(text) for text in batch]
                )
            new = {text: json.dumps(_words(doc)).encode() for text, doc in zip(batch, documents, strict=True)}
            store.write(new)
            records |= new
            bar.update(len(batch))
    return {text: [tuple(word) for word in json.loads(record)] for text, record in records.items()}


def parse_tokens(sentences: Sequence[list[str]], parser: str) -> list[list[Word]]:
    """Parse sentences that are already tokenised, such as those in a corpus of word alignments."""
    folder, models = _folder(parser), models_checksum(parser)
    with _lock:
        pipeline = _pipeline(folder, models, torch_device(), pretokenized=True)
        return [_sentence_words(sentence, 0) for sentence in pipeline(list(sentences)).sentences]


def models_checksum(parser: str) -> str:
    """Return one checksum of the folder's resources.json and of the English models that parsing uses."""
    folder = _folder(parser)
    models = [path for name in PROCESSORS + SUPPORTING_MODELS for path in folder.glob(f"en/{name}/*.pt")]
    checksums = [checksum(path) for path in (folder / "resources.json", *sorted(models))]
    return hashlib.sha256("".join(checksums).encode()).hexdigest()


def _folder(parser: str) -> Path:
    if find_spec("stanza") is None:
        raise InputError(
            "The parser needs Stanza, which is not installed. Run `pip install 'stsjax[stanza]'`, "
            "or set no parser to use the built-in tokens."
        )
    folder = _default_folder() if parser == "stanza" else Path(parser).expanduser()
    if not (folder / "resources.json").is_file():
        raise InputError(
            f"{folder} is not a folder of Stanza models: it has no resources.json. "
            "Name the folder that `stanza.download('en')` filled, or 'stanza' to download the models."
        )
    return folder


def _default_folder() -> Path:
    """Return the cache folder of Stanza's models, downloading them if necessary.

    Each minor version of Stanza gets its own folder, because it may fail on another version's models.
    """
    release = ".".join(version("stanza").split(".")[:2])
    folder = cache_folder() / f"stanza-{release}"
    with _lock:
        if not folder.is_dir():
            _download(folder)
    return folder


def _download(folder: Path) -> None:
    """Download the English models. The folder is created only when the download is complete."""
    import stanza

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch) / "models"
            stanza.download("en", str(draft), processors=",".join(PROCESSORS), logging_level="ERROR")
            draft.rename(folder)
    except Exception as error:  # Stanza raises the exceptions of two HTTP clients as well as its own.
        if not folder.is_dir():  # If the folder exists, another process has finished the download first.
            raise InputError(
                f"Cannot download Stanza's English models to {folder} ({type(error).__name__}). Check the "
                "network, or run `stanza.download('en')` elsewhere and name a copy of its folder."
            ) from error


@lru_cache(maxsize=1)
def _pipeline(folder: Path, _checksum: str, device: str, pretokenized: bool = False) -> Any:
    import stanza

    try:
        return stanza.Pipeline(
            "en",
            str(folder),
            processors=",".join(PROCESSORS),
            download_method=None,
            device=device,
            tokenize_pretokenized=pretokenized,
            logging_level="ERROR",
        )
    except Exception as error:  # A missing or damaged file can raise many types of exception.
        raise InputError(
            f"Cannot load Stanza's English models from {folder} ({type(error).__name__}). "
            f"It needs whole models for {', '.join(PROCESSORS)}: download them again."
        ) from error


def _paragraphs(text: str) -> str:
    """Split a long text into paragraphs, because parsing takes memory quadratic in a sentence's length."""
    return "\n\n".join(textwrap.wrap(" ".join(text.split()), PARAGRAPH_CHARACTERS, break_on_hyphens=False))


def _words(document: Any) -> list[Word]:
    words: list[Word] = []
    for sentence in document.sentences:
        words += _sentence_words(sentence, len(words))
    return words


def _sentence_words(sentence: Any, offset: int) -> list[Word]:
    # Stanza counts heads from 1 within a sentence, and gives a root the head 0.
    return [(w.text, w.lemma or w.text, offset + w.head - 1 if w.head else -1) for w in sentence.words]
