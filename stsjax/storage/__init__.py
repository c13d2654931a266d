"""This package saves a fit as one safetensors file, and opens the files of every format.

A file holds a *document*: nested JSON whose leaves may be arrays. `format3` says what is in it, and `format1`
and `format2` migrate older documents to that. docs/reference/formats.md describes the schema.
"""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from stsjax.errors import InputError
from stsjax.features.sets import mismatches
from stsjax.files import atomic
from stsjax.fitting.fit import Fit
from stsjax.io.model_file import check_replaceable
from stsjax.scoring.inputs import Inputs
from stsjax.storage import format1, format2, format3
from stsjax.storage.document import Arrays, Document, joined, split

FORMAT = 3
# Each of these makes today's document from the header and the arrays of a file of its format.
DOCUMENTS: dict[int, Callable[[Any, Arrays], Document]] = {1: format1.migrate, 2: format2.migrate, 3: joined}
MAX_BYTES = 4 * 2**30  # A model file is not compressed, so this limit on its size bounds the memory too.
MAX_HEADER_BYTES = 2**27


def write(fit: Fit, path: Path) -> None:
    check_replaceable(path)
    about, arrays = split(format3.document(fit))
    text = json.dumps(about, separators=(",", ":"))
    if sum(value.nbytes for value in arrays.values()) > MAX_BYTES - MAX_HEADER_BYTES:
        raise InputError(f"The model is over the limit of {MAX_BYTES >> 30} GiB. Fit fewer rows or domains.")
    with atomic(path, private=True) as draft:
        draft.write_bytes(
            save(arrays, {"stsjax": str(FORMAT), "about": text, "sha256": _checksum(text, arrays)})
        )


def read(path: Path) -> Fit:
    """Read a model file of any format. This loads no encoder, which only `check_features` needs."""
    number, about, arrays = _verified(path)
    try:
        return format3.fit(DOCUMENTS[number](about, arrays))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (LookupError, TypeError) as error:
        raise InputError(
            f"{path} is damaged, or is from a newer stsjax. Copy it again, or upgrade."
        ) from error


def check_features(fit: Fit, path: Path) -> None:
    """Refuse a model whose features cannot be computed here as they were for its fit."""
    for saved, feature_set in zip(fit.fingerprints, Inputs.of_fit(fit).sets, strict=True):
        if differing := mismatches(saved, feature_set):
            raise InputError(
                f"{path} was fitted on {saved['set']!r} features with another {' and '.join(differing)}, "
                "so its weights do not apply. Name its encoder with --encoder, or fit the model again."
            )


def _verified(path: Path) -> tuple[int, Any, dict[str, np.ndarray]]:
    damaged = InputError(
        f"{path} is damaged, or is not a stsjax model. Copy it again, or repeat `stsjax fit`."
    )
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `stsjax fit` makes one.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is over {MAX_BYTES >> 30} GiB, the limit for a model. Check that it is the right file."
        )
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if not header.get("stsjax", "").isdecimal() or int(header["stsjax"]) < 1:
                raise damaged
            if int(header["stsjax"]) > FORMAT:
                raise InputError(
                    f"{path} has format {header['stsjax']}, from a newer stsjax than this one, which reads "
                    f"up to format {FORMAT}. Upgrade stsjax."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise damaged from error
    if header.get("sha256") != _checksum(header.get("about", ""), arrays):
        raise damaged
    return int(header["stsjax"]), json.loads(header["about"]), arrays


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype} {arrays[name].shape}".encode())
        digest.update(arrays[name].data)
    return digest.hexdigest()
