import hashlib
import os
import pickle
import random
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from stsjax.errors import Notice
from stsjax.store import Store, checksum

VALUES = {f"text number {n}": f"a telling value {n}".encode() for n in range(1200)}


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("STSJAX_CACHE", str(tmp_path / "cache"))
    return Store("things", {"version": "1"})


def python(code):
    prelude = "from stsjax.store import Store\nstore = Store('things', {'version': '1'})\n"
    return subprocess.Popen([sys.executable, "-W", "error", "-c", prelude + code])


def test_values_come_back_under_the_same_settings_only(store):
    values = VALUES | {"empty": b"", "zeros": b"\0\0\1\0"}
    store.write(values)
    assert Store("things", {"version": "1"}).read([*values, "new"]) == values
    assert Store("things", {"version": "2"}).read(values) == {}
    assert Store("others", {"version": "1"}).read(values) == {}


def test_a_new_store_follows_a_change_of_folder(store, tmp_path, monkeypatch):
    store.write(VALUES)
    monkeypatch.setenv("STSJAX_CACHE", str(tmp_path / "another"))
    assert Store("things", {"version": "1"}).read(VALUES) == {}
    assert not (tmp_path / "another").exists()


@pytest.mark.filterwarnings("error")
def test_the_oldest_records_of_all_stores_are_evicted_but_outputs_stay(store, monkeypatch):
    limit, batch = 2**21, 50
    monkeypatch.setattr("stsjax.store.SIZE_LIMIT_BYTES", limit)
    Store("outputs", {}).write({"digest": b"\1"})
    store.write(VALUES)
    features, contents = Store("features", {}), [str(n) for n in range(1500)]
    for start in range(0, len(contents), batch):
        features.write(dict.fromkeys(contents[start : start + batch], bytes(3000)))
    kept = features.read(contents)
    assert 400 <= len(kept) <= 512  # Each record fills one page of 4 KiB.
    assert kept.keys() == set(contents[-len(kept) :])
    assert store.read(VALUES) == {}
    assert Store("outputs", {}).read(["digest"]) == {"digest": b"\1"}
    assert store.path.stat().st_size <= limit + (batch + 5) * 4096


def test_eviction_ends_when_no_record_is_left(store, monkeypatch):
    monkeypatch.setattr("stsjax.store.SIZE_LIMIT_BYTES", 0)
    store.write(VALUES)
    assert store.read(VALUES) == {}


def test_the_file_needs_no_shared_memory(store):
    store.write(VALUES)
    with store._connect() as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == (b"delete",)
        assert database.execute("PRAGMA mmap_size").fetchone() == (0,)


def test_a_pickle_in_the_cache_is_never_loaded(store):
    pickled = pickle.dumps("an object")
    store.write({"text": pickled})
    assert store.read(["text"]) == {"text": pickled}
    with store._connect() as database:
        database.execute("UPDATE records SET value = ?", [pickled])
    with pytest.warns(Notice, match="damaged records"):
        assert store.read(["text"]) == {}


def test_the_file_shows_neither_contents_nor_values(store):
    store.write(VALUES)
    assert b"text number" not in store.path.read_bytes()
    assert b"telling" not in store.path.read_bytes()


@pytest.mark.filterwarnings("error")
def test_processes_and_threads_write_at_once(store):
    writers = [python(f"for n in range(20): store.write({{f'{name} {{n}}': b'x'}})") for name in "abc"]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: Store("things", {"version": "1"}).write({f"d {n}": b"x"}), range(20)))
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(store.read(f"{name} {n}" for name in "abcd" for n in range(20))) == 80


@pytest.mark.filterwarnings("error")
def test_a_writer_that_dies_midway_loses_only_its_own_write(store):
    store.write(VALUES)
    python(
        "import os\n"
        "with store._connect() as database:\n"
        "    database.execute('UPDATE records SET value = zeroblob(4000)')  # too much to stay in memory\n"
        "    os._exit(1)"
    ).wait()
    assert store.path.with_suffix(".sqlite-journal").exists()
    assert store.read(VALUES) == VALUES


def test_a_damaged_file_is_replaced(store):
    store.write(VALUES)
    store.path.write_bytes(store.path.read_bytes()[:10_000])
    with pytest.warns(Notice, match="damaged"):
        assert store.read(VALUES) == {}
    store.write(VALUES)
    assert store.read(VALUES) == VALUES


def test_no_damage_gives_a_wrong_value_or_an_error(store):
    values = dict(list(VALUES.items())[:100])
    store.write(values)
    whole, chance = store.path.read_bytes(), random.Random(0)
    # The first page ends with the table's definition.
    for place in [*range(3990, 4096, 4), *chance.sample(range(len(whole)), 40)]:
        store.path.write_bytes(whole[:place] + chance.randbytes(8) + whole[place + 8 :])
        again = Store("things", {"version": "1"})
        with warnings.catch_warnings(action="ignore", category=Notice):
            assert again.read(values).items() <= values.items()
            again.write(values)


def test_a_folder_that_cannot_be_written_gives_one_notice(store):
    store.path.parent.touch()
    with pytest.warns(Notice, match="STSJAX_CACHE") as notices:
        store.write(VALUES)
        store.write(VALUES)
    assert len(notices) == 1
    assert store.read(VALUES) == {}


def test_a_checksum_follows_an_edit_that_keeps_the_size(store, tmp_path):
    path = tmp_path / "file"
    for second, content in enumerate([b"one", b"two"]):
        path.write_bytes(content)
        os.utime(path, (second, second))
        assert checksum(path) == hashlib.sha256(content).hexdigest()
