"""This module downloads the public data sets."""

import logging
import shutil
from collections.abc import Iterable
from tempfile import TemporaryDirectory

import pooch
import requests

from stsjax import progress
from stsjax.data.sources import File, find
from stsjax.errors import InputError
from stsjax.files import atomic
from stsjax.store import checksum

TIMEOUT = 30.0  # This many seconds are allowed to connect, and between two chunks of a response.
RETRIES = 3


def fetch(names: Iterable[str]) -> None:
    """Download the missing or damaged files of these data sets. Each file is written atomically."""
    sources = [find(name) for name in names]
    pooch.get_logger().setLevel(logging.WARNING)
    for source in sources:
        try:
            wanted = [file for file in source.files if not _is_intact(file)]
            total = sum(file.size for file in wanted)
            with progress.bar(source.name, total, unit="B", unit_scale=True) as bar:
                for file in wanted:
                    file.local.parent.mkdir(parents=True, exist_ok=True)
                    _download(file)
                    bar.update(file.size)
        except OSError as error:
            raise InputError(
                f"Cannot store the data set {source.name!r}: {error}. "
                "Set STSJAX_DATA to a folder that you can write to."
            ) from error


def _is_intact(file: File) -> bool:
    return file.local.is_file() and checksum(file.local) == file.sha256


def _download(file: File) -> None:
    """Download and verify one file, and copy it into the data folder.

    The copy gets normal permissions, whereas pooch's file is readable only by its owner.
    """
    name = file.local.name
    with TemporaryDirectory() as folder:
        remote = pooch.Pooch(folder, "", {name: file.sha256}, {name: file.url}, retry_if_failed=RETRIES)
        try:
            downloaded = remote.fetch(name, downloader=pooch.HTTPDownloader(timeout=TIMEOUT))
        except (requests.RequestException, ValueError) as error:
            raise InputError(
                f"Cannot download {file.url}: {_reason(error)}. Check the network and repeat the command, "
                f"or save that file as {file.local} yourself."
            ) from error
        with atomic(file.local) as draft:
            shutil.copyfile(downloaded, draft)


def _reason(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code}"
    if isinstance(error, requests.RequestException):
        return "the connection failed or timed out"
    return "what arrived has the wrong checksum"
