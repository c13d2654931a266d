"""This module locates the folders that stsjax uses, and writes files atomically."""

import os
import platform
import re
import secrets
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from stsjax.errors import InputError

# A lock may not be seen from another computer, so a draft from there is left alone for this long.
FOREIGN_DRAFT_SECONDS = 7 * 24 * 3600

_DRAFT = re.compile(r"\.[0-9a-f]{12}(-(?P<computer>[0-9a-f]{8}))?\.part(\.[^.]*)?")


def data_folder() -> Path:
    """Return the folder that holds the public data sets."""
    return expand_home(os.environ.get("STSJAX_DATA") or user_cache_path("stsjax") / "data")


def cache_folder() -> Path:
    """Return the folder that holds cached features, compiled code and the digests of outputs."""
    return expand_home(os.environ.get("STSJAX_CACHE") or user_cache_path("stsjax") / "cache")


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Replace a leading `~` with the home folder. A name such as `~draft.csv` stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on such a name.)


def destination(path: str | os.PathLike[str]) -> Path:
    """Return the file that writing to `path` changes, with `~` expanded and symbolic links followed."""
    return Path(os.path.realpath(expand_home(path)))


@contextmanager
def atomic(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[Path]:
    """Yield a hidden draft to write to, which replaces the file at `path` only if the block succeeds.

    A replaced file keeps its mode, and a symbolic link stays a link. Drafts that killed runs left in the
    same folder are removed. An OSError, such as that of a full disk, becomes an InputError.

    Args:
        path: The file to write.
        private: Whether only the file's owner may read it, whatever mode an earlier file had.
    """
    target = destination(path)
    draft = target.with_name(f".{secrets.token_hex(6)}-{_computer()}.part{Path(path).suffix}")
    try:
        earlier = target.stat() if os.path.lexists(target) else None
        if earlier and not stat.S_ISREG(earlier.st_mode):
            raise InputError(f"Cannot write {path}: it is not an ordinary file. Choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(target.parent)
        with _claimed(draft):
            try:
                # A draft is private until it has been given the earlier file's mode.
                draft.touch(0o600 if earlier or private else 0o666)
                yield draft
                if earlier and not private:
                    _copy_permissions(earlier, draft)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check that the disk has room, and that you may write there."
        ) from error


def _computer() -> str:
    return f"{zlib.crc32(platform.node().encode()):08x}"


def _copy_permissions(earlier: os.stat_result, draft: Path) -> None:
    """Give the draft the earlier file's group, owner and mode, as far as the system allows."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(draft, -1, earlier.st_gid)
            os.chown(draft, earlier.st_uid, -1)
    with suppress(OSError):
        draft.chmod(stat.S_IMODE(earlier.st_mode))


@contextmanager
def _claimed(draft: Path) -> Iterator[bool]:
    """Try to lock a draft's name, and yield whether that worked. A process's locks end when it dies.

    The lock is on a file of its own, so that it does not block the code that writes the draft.
    """
    path = draft.with_name(draft.name.replace(".part", ".lock", 1))
    lock = FileLock(path, blocking=False)
    with suppress(OSError, NotImplementedError):  # Another process has it, or locks are unsupported.
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()
        if not draft.exists():
            path.unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(".*.part*"):
        if name := _DRAFT.fullmatch(draft.name):
            with suppress(OSError):  # The draft has just been finished, or belongs to another user.
                is_old = time.time() - draft.stat().st_mtime > FOREIGN_DRAFT_SECONDS
                if is_old or name["computer"] == _computer():
                    with _claimed(draft) as abandoned:
                        if abandoned:
                            draft.unlink()
