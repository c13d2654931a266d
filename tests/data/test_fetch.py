import argparse
import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from stsjax.cli.data import add_parser
from stsjax.data import fetch as fetching
from stsjax.data.fetch import fetch
from stsjax.data.sources import SOURCES, File, checksums, require
from stsjax.errors import InputError

BODY = b"big\tlarge\n" * 10_000
SHA256 = hashlib.sha256(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """Serve BODY, after first acting out the server's list of faults."""

    def do_GET(self):
        self.server.asked.append(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == "stall":
            self.server.finished.wait()
        elif isinstance(fault, int):
            self.send_error(fault)
        else:
            body = {"altered": BODY.upper(), "longer": BODY + b"!"}.get(fault, BODY)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:70_000] if fault == "cut" else body)

    def log_message(self, *args):
        pass


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STSJAX_DATA", str(tmp_path))
    return tmp_path


@pytest.fixture(autouse=True)
def server(folder, monkeypatch):
    """A loopback server, at which every data set points for its one file."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.faults, server.finished = [], [], threading.Event()
        for name, source in SOURCES.items():
            file = File(
                f"{name}/words.txt", f"http://127.0.0.1:{server.server_port}/{name}", SHA256, len(BODY)
            )
            monkeypatch.setitem(SOURCES, name, replace(source, files=(file,)))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(fetching, "RETRIES", 2)
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.finished.set()
        server.shutdown()


def command(*words):
    parser = argparse.ArgumentParser()
    add_parser(parser.add_subparsers())
    args = parser.parse_args(["data", *words])
    args.handler(args)


def test_a_whole_file_is_fetched_once_and_a_damaged_one_again(server):
    fetch(["ppdb"])
    fetch(["ppdb"])
    assert server.asked == ["/ppdb"]
    (require("ppdb") / "words.txt").write_bytes(BODY.upper())
    assert checksums(["ppdb"]) == {"ppdb/words.txt": hashlib.sha256(BODY.upper()).hexdigest()}
    fetch(["ppdb"])
    assert checksums(["ppdb"]) == {"ppdb/words.txt": SHA256}


@pytest.mark.parametrize("fault", [503, 429, "cut", "altered", "longer"])
def test_a_passing_fault_is_retried(server, folder, fault):
    server.faults += [fault, fault]
    fetch(["ppdb"])
    assert [path.read_bytes() for path in (folder / "ppdb").iterdir()] == [BODY]


@pytest.mark.parametrize(
    ("fault", "reason", "attempts"),
    [
        (404, "answered 404", 3),
        (500, "answered 500", 3),
        ("cut", "connection", 3),
        ("altered", "checksum", 3),
    ],
)
def test_a_lasting_fault_is_named_and_leaves_no_file(server, folder, fault, reason, attempts):
    server.faults += [fault] * 3
    with pytest.raises(InputError, match=reason):
        fetch(["ppdb"])
    assert len(server.asked) == attempts
    assert not [path for path in folder.rglob("*") if path.is_file()]


def test_a_fetched_file_has_the_mode_of_any_new_file(folder):
    fetch(["ppdb"])
    (folder / "new").touch()
    assert (folder / "ppdb/words.txt").stat().st_mode == (folder / "new").stat().st_mode


def test_a_silent_server_times_out(server, monkeypatch):
    monkeypatch.setattr(fetching, "TIMEOUT", 0.05)
    server.faults += ["stall"] * 3
    with pytest.raises(InputError, match="timed out"):
        fetch(["ppdb"])


def test_a_folder_that_cannot_be_made_is_the_users_to_mend(folder):
    (folder / "ppdb").touch()
    with pytest.raises(InputError, match="Set STSJAX_DATA"):
        fetch(["ppdb"])


def test_a_misspelt_name_stops_everything_before_it_starts(server):
    with pytest.raises(InputError, match="Did you mean 'mohler'"):
        command("fetch", "sts", "moler")
    assert server.asked == []


def test_the_default_fetch_shows_terms_and_leaves_out_the_licensed_set(server, capsys):
    command("fetch")
    assert server.asked == [
        "/sts",
        "/mohler",
        "/semeval2013",
        "/saf",
        "/khan",
        "/nq301",
        "/trecqa",
        "/banking77",
        "/clinc150",
        "/ppdb",
        "/alignment",
        "/ud",
    ]
    assert capsys.readouterr().out.count("Terms:") == len(server.asked)
    command("list")
    states = dict(line.split()[:2] for line in capsys.readouterr().out.splitlines()[1:])
    assert states == dict.fromkeys(SOURCES, "present") | {"msrvid": "absent"}


def test_a_licence_must_be_accepted(server):
    with pytest.raises(InputError, match="--accept-licence"):
        command("fetch", "msrvid")
    assert server.asked == []
    command("fetch", "msrvid", "--accept-licence")
    assert server.asked == ["/msrvid"]
