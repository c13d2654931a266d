import os
import signal
import stat
import subprocess
import sys

import pytest

from stsjax import files
from stsjax.errors import InputError
from stsjax.files import atomic

WRITER = """
import sys
from stsjax.files import atomic

with atomic(sys.argv[1]) as draft:
    draft.write_text("slow")
    print("writing", flush=True)
    sys.stdin.read()
"""


def write(path, text="new"):
    with atomic(path) as draft:
        draft.write_text(text)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def writer(tmp_path):
    """Another process, which is in the middle of writing slow.csv until its input is closed."""
    arguments = [sys.executable, "-c", WRITER, tmp_path / "slow.csv"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "writing\n"
        yield process


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444], ids=oct)
def test_a_replaced_file_keeps_its_mode_and_its_draft_is_private(tmp_path, mode):
    path = tmp_path / "out.csv"
    path.touch()
    path.chmod(mode)
    with atomic(path) as draft:
        draft.write_text("new")
        assert stat.S_IMODE(draft.stat().st_mode) == 0o600
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


@pytest.mark.parametrize("exists", [False, True])
def test_a_private_file_is_its_owners_alone(tmp_path, exists):
    path = tmp_path / "my.model"
    if exists:
        path.touch()
        path.chmod(0o664)
    with atomic(path, private=True) as draft:
        draft.write_text("new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)


def test_a_new_file_has_the_usual_mode(tmp_path):
    write(tmp_path / "out.csv")
    (tmp_path / "plain").touch()
    assert (tmp_path / "out.csv").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_link_stays_and_its_target_is_written(tmp_path):
    link = tmp_path / "link.csv"
    link.symlink_to("elsewhere/real")
    for text in "made", "replaced":
        write(link, text)
        assert link.is_symlink()
        assert (tmp_path / "elsewhere/real").read_text() == text


def test_what_is_no_ordinary_file_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    for name in "pipe", "loop":
        with pytest.raises(InputError, match=f"Cannot write .*{name}"):
            write(tmp_path / name)
    assert (tmp_path / "pipe").is_fifo()
    assert (tmp_path / "loop").is_symlink()


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    write("~/m")
    write("~draft.csv")
    assert names(tmp_path) == ["home", "~draft.csv"]
    assert (tmp_path / "home/m").read_text() == "new"


def test_a_killed_writers_draft_is_cleared_up(tmp_path, writer):
    writer.send_signal(signal.SIGKILL)
    writer.wait()
    assert len(list(tmp_path.glob(".*.part.csv"))) == 1
    write(tmp_path / "other.csv")
    assert names(tmp_path) == ["other.csv"]


def test_a_live_writers_draft_stays_however_old(tmp_path, writer):
    [draft] = tmp_path.glob(".*.part.csv")
    os.utime(draft, (0, 0))
    write(tmp_path / "other.csv")
    writer.stdin.close()
    assert writer.wait() == 0
    assert names(tmp_path) == ["other.csv", "slow.csv"]
    assert (tmp_path / "slow.csv").read_text() == "slow"


def test_two_drafts_of_one_process_leave_each_other_alone(tmp_path):
    with atomic(tmp_path / "outer") as draft:
        draft.write_text("outer")
        write(tmp_path / "inner")
    assert (tmp_path / "outer").read_text() == "outer"


@pytest.mark.parametrize("name", [".0123456789ab-00000000.part.csv", ".0123456789ab.part"])
def test_a_draft_whose_lock_may_be_out_of_sight_stays_until_it_is_old(tmp_path, name):
    for each in name, ".thesis.part.csv":
        (tmp_path / each).touch()
    write(tmp_path / "out")
    assert (tmp_path / name).exists()
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    write(tmp_path / "out")
    assert names(tmp_path) == [".thesis.part.csv", "out"]


def test_writing_needs_no_locks_and_then_removes_no_draft(tmp_path, monkeypatch):
    def refuse(lock):
        raise OSError("No locks available")

    monkeypatch.setattr(files.FileLock, "acquire", refuse)
    with atomic(tmp_path / "outer") as draft:
        draft.write_text("outer")
        write(tmp_path / "inner")
    assert [path.read_text() for path in sorted(tmp_path.iterdir())] == ["new", "outer"]
