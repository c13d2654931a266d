"""Telling a saved model from a user's other files, without loading it."""

import json
from pathlib import Path

from stsjax.errors import InputError
from stsjax.files import destination

_LENGTH_BYTES = 8  # a safetensors file starts with the length of its JSON header
_MAX_HEADER_BYTES = 100_000_000


def check_replaceable(path: str | Path) -> None:
    """Refuse to save a model over a file that holds anything but a model."""
    target = destination(path)
    if target.is_file() and target.stat().st_size and not _is_model(target):
        raise InputError(
            f"{path} exists, and is not a stsjax model. Choose another name, or delete that file."
        )


def _is_model(path: Path) -> bool:
    """Whether a safetensors header has our key, or is itself damaged. The arrays are not looked at."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
        header = file.read(min(length, _MAX_HEADER_BYTES))
    try:
        return "stsjax" in json.loads(header)["__metadata__"]
    except (LookupError, TypeError):
        return False
    except (ValueError, RecursionError):
        return header.startswith(b'{"__metadata__"')
