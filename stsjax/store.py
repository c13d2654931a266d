"""A disk cache that maps texts, here called contents, to bytes. Processes and threads can share it.

The cache is an SQLite file with a rollback journal, because a write-ahead log needs shared memory, which
network file systems lack. Each record carries a checksum, so damage can cost a recomputation but never gives
a wrong value. A content is stored only as a hash, and its value is masked with a stream derived from the
content, so only someone who has the content can read the record.
"""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path

from stsjax.errors import notify
from stsjax.files import cache_folder

FORMAT = 1
SIZE_LIMIT_BYTES = 4 * 2**30  # This limit applies to all stores together.
RECORDS_PER_EVICTION = 100
LOCK_WAIT_SECONDS = 30
KEYS_PER_QUERY = 500
DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

_is_read_only = ContextVar("is_read_only", default=False)


@contextmanager
def read_only() -> Iterator[None]:
    """Keep whatever this thread computes inside the block out of the cache."""
    token = _is_read_only.set(True)
    try:
        yield
    finally:
        _is_read_only.reset(token)


class Store:
    """A store holds the cached values of one `kind` that were computed under one set of `settings`.

    Stores share one file, from which the oldest records are evicted when it is full. The kind "outputs" has a
    file of its own, because its records cannot be computed again. A failure of the cache raises no error: the
    user gets a notice, and the values count as missing.
    """

    def __init__(self, kind: str, settings: Mapping[str, str]) -> None:
        name = hashlib.sha256(json.dumps([FORMAT, dict(settings)], sort_keys=True).encode()).digest()
        self.path = cache_folder() / ("outputs.sqlite" if kind == "outputs" else "values.sqlite")
        self._prefix = kind.encode() + name[:8]
        self._usable = True

    def read(self, contents: Iterable[str]) -> dict[str, bytes]:
        """Return the stored value of each content, leaving out the contents that have none."""
        wanted = {self._prefix + _key(content): content for content in contents}
        keys, records = sorted(wanted), []
        with self._tolerating_failure():
            if self._usable and self.path.exists():
                with self._connect() as database:
                    for start in range(0, len(keys), KEYS_PER_QUERY):
                        batch = keys[start : start + KEYS_PER_QUERY]
                        query = f"SELECT * FROM records WHERE key IN ({','.join('?' * len(batch))})"
                        records += database.execute(query, batch).fetchall()
        found = {
            wanted[key]: _mask(wanted[key], value)
            for key, value, check in records
            if key in wanted and isinstance(value, bytes) and zlib.crc32(key + value) == check
        }
        if len(found) < len(records):
            notify(f"The cache {self.path} has damaged records. They are computed again.")
        return found

    def write(self, values: Mapping[str, bytes]) -> None:
        """Store the values in one transaction, and evict the oldest records if the cache is full."""
        if not (values and self._usable) or _is_read_only.get():
            return
        masked = [(self._prefix + _key(content), _mask(content, value)) for content, value in values.items()]
        records = [(key, value, zlib.crc32(key + value)) for key, value in masked]
        with self._tolerating_failure():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._connect() as database:
                database.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", records)
                _evict(database)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        connection = sqlite3.connect(self.path, timeout=LOCK_WAIT_SECONDS, isolation_level="IMMEDIATE")
        connection.text_factory = bytes  # A damaged record may be marked as text, and not be UTF-8.
        with closing(connection) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS records (key BLOB PRIMARY KEY, value BLOB, crc INT)")
            yield database

    @contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            # SQLite's message may quote a damaged file's bytes, which Python then fails to decode.
            if code in DAMAGE_CODES or isinstance(error, UnicodeDecodeError):
                with suppress(OSError):
                    self.path.unlink()
                notify(f"The cache {self.path} is damaged. Its values are computed again.")
            else:
                self._usable = False
                notify(
                    f"The cache in {self.path.parent} cannot be used ({error}), so work is repeated "
                    "on each run. Set STSJAX_CACHE to a folder that you can write to."
                )


def remembered(kind: str, state: str, compute: Callable[[], str]) -> str:
    """Return a hexadecimal digest from the cache, calling `compute` only if the cache lacks it.

    The string `state` must describe everything that the digest depends on.
    """
    store = Store(kind, {})
    if known := store.read([state]):
        return known[state].hex()
    digest = compute()
    store.write({state: bytes.fromhex(digest)})
    return digest


def checksum(path: Path) -> str:
    """Return a file's SHA-256 digest. The file is read again only when its size or its times change."""
    return _checksum(path, *file_status(path))


def file_status(path: Path) -> tuple[int, int, int, int]:
    """Return the inode, the size and the times of a file or a folder, which change when it is written to."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=256)
def _checksum(path: Path, inode: int, *status: int) -> str:
    def read() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return remembered("checksums", repr((str(path.resolve()), status)), read)


def _evict(database: sqlite3.Connection) -> None:
    """Delete the oldest records until the pages in use fit the size limit. Later writes reuse the pages."""
    size = (
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    # SQLite gives a new or replaced row a higher rowid than any other row has.
    delete = "DELETE FROM records WHERE rowid IN (SELECT rowid FROM records ORDER BY rowid LIMIT ?)"
    while database.execute(size).fetchone()[0] > SIZE_LIMIT_BYTES:
        if not database.execute(delete, [RECORDS_PER_EVICTION]).rowcount:
            break


def _key(content: str) -> bytes:
    return hashlib.blake2b(content.encode(), digest_size=16).digest()


def _mask(content: str, value: bytes) -> bytes:
    """XOR a value with bytes derived from its content. Doing so twice restores the value."""
    stream = hashlib.shake_128(content.encode()).digest(len(value))
    return (int.from_bytes(value) ^ int.from_bytes(stream)).to_bytes(len(value))
