"""A cache on disk from texts, here called contents, to bytes. Many processes and threads can share it.

Each store is one SQLite file with a rollback journal, since the write-ahead log needs shared memory that
network file systems lack. A record carries its own checksum, so a file system whose locks do not hold can
cost a recomputation but never gives a wrong value. Content is kept only as a hash, and each value is masked
with a stream derived from its content: a record is readable only by someone who has that content.
"""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from stsjax.errors import notify
from stsjax.files import cache_folder

FORMAT = 1
LOCK_WAIT_SECONDS = 30
KEYS_PER_QUERY = 500
DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Store:
    """The values of one `kind` that were computed under one set of `settings`.

    No failure of the cache is an error: the user gets a notice, and the values count as missing.
    """

    def __init__(self, kind: str, settings: Mapping[str, str]) -> None:
        name = hashlib.sha256(json.dumps([FORMAT, dict(settings)], sort_keys=True).encode()).hexdigest()
        self.path = cache_folder() / kind / f"{name[:32]}.sqlite"
        self._usable = True

    def read(self, contents: Iterable[str]) -> dict[str, bytes]:
        """The values of those contents that the store has."""
        wanted = {_key(content): content for content in contents}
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
        """Add all of the values or, if the process is killed, none."""
        if not (values and self._usable):
            return
        masked = [(_key(content), _mask(content, value)) for content, value in values.items()]
        records = [(key, value, zlib.crc32(key + value)) for key, value in masked]
        with self._tolerating_failure():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._connect() as database:
                database.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", records)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        connection = sqlite3.connect(self.path, timeout=LOCK_WAIT_SECONDS, isolation_level="IMMEDIATE")
        connection.text_factory = bytes  # a damaged record may be marked as text, and not be UTF-8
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
                    f"The cache in {self.path.parent.parent} cannot be used ({error}), so work is repeated "
                    "on each run. Set STSJAX_CACHE to a folder that you can write to."
                )


def remembered(kind: str, state: str, compute: Callable[[], str]) -> str:
    """A hexadecimal digest from the cache, or else from `compute`. `state` names all that it depends on."""
    store = Store(kind, {})
    if known := store.read([state]):
        return known[state].hex()
    digest = compute()
    store.write({state: bytes.fromhex(digest)})
    return digest


def checksum(path: Path) -> str:
    """A file's SHA-256. The file is read again only when its size or its times change."""
    status = path.stat()
    return _checksum(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=256)
def _checksum(path: Path, *status: int) -> str:
    def read() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return remembered("checksums", repr((str(path), status)), read)


def _key(content: str) -> bytes:
    return hashlib.blake2b(content.encode(), digest_size=16).digest()


def _mask(content: str, value: bytes) -> bytes:
    """XOR a value with bytes derived from its content. Doing so twice restores the value."""
    stream = hashlib.shake_128(content.encode()).digest(len(value))
    return (int.from_bytes(value) ^ int.from_bytes(stream)).to_bytes(len(value))
