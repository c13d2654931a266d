"""Download the public data sets."""

import time
from collections.abc import Iterable
from http import HTTPStatus

import requests
from tqdm import tqdm

from stsjax import progress
from stsjax.data.sources import File, find, sha256
from stsjax.errors import InputError
from stsjax.files import atomic

TIMEOUT = 30.0  # seconds to connect, and between two pieces of a reply
PAUSES = (0.0, 1.0, 3.0, 9.0)  # seconds before each attempt


class _BadReply(Exception):
    """The server's reply is not the pinned file, but the next one may be."""


class _Refused(Exception):
    """The server will not give the file, however often it is asked."""


def fetch(names: Iterable[str]) -> None:
    """Download the files of these sets that are absent or damaged. A file appears only once it is whole."""
    sources = [find(name) for name in names]
    with requests.Session() as session:
        for source in sources:
            try:
                wanted = [file for file in source.files if not _is_whole(file)]
                total = sum(file.size for file in wanted)
                with progress.bar(source.name, total, unit="B", unit_scale=True) as bar:
                    for file in wanted:
                        _download_patiently(session, file, bar)
            except OSError as error:
                raise InputError(
                    f"Cannot store the data set {source.name!r}: {error}. "
                    "Set STSJAX_DATA to a folder that you can write to."
                ) from error


def _is_whole(file: File) -> bool:
    return file.local.is_file() and sha256(file.local) == file.sha256


def _download_patiently(session: requests.Session, file: File, bar: tqdm) -> None:
    start = bar.n
    for pause in PAUSES:
        time.sleep(pause)
        bar.update(start - bar.n)
        try:
            return _download(session, file, bar)
        except requests.RequestException:
            reason = "the connection failed or timed out"
        except _BadReply as error:
            reason = str(error)
        except _Refused as error:
            reason = str(error)
            break
    raise InputError(
        f"Cannot download {file.url}: {reason}. Check the network and repeat the command, "
        f"or save that file as {file.local} yourself."
    )


def _download(session: requests.Session, file: File, bar: tqdm) -> None:
    with session.get(file.url, stream=True, timeout=TIMEOUT) as reply:
        if not reply.ok:
            passing = reply.status_code >= 500 or reply.status_code == HTTPStatus.TOO_MANY_REQUESTS
            raise (_BadReply if passing else _Refused)(f"the server answered {reply.status_code}")
        with atomic(file.local) as draft:
            with draft.open("wb") as stream:
                for piece in reply.iter_content(chunk_size=1 << 16):
                    bar.update(stream.write(piece))
                    if stream.tell() > file.size:
                        break
            if sha256(draft) != file.sha256:
                raise _BadReply("what arrived has the wrong checksum")
