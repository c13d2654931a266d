import re

import pytest

from stsjax.data.sources import SOURCES, checksums, require
from stsjax.errors import InputError


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_every_file_is_pinned_to_a_commit_and_a_checksum(source):
    assert source.files
    for file in source.files:
        assert re.fullmatch(r"https://.+/[0-9a-f]{40}/.+", file.url)
        assert re.fullmatch(r"[0-9a-f]{64}", file.sha256)


def test_the_manifest_describes_the_real_files(public_data):
    sources = [source for source in SOURCES.values() if not source.opt_in]
    found = checksums(source.name for source in sources)
    for file in (file for source in sources for file in source.files):
        assert (found[file.path], file.local.stat().st_size) == (file.sha256, file.size)


def test_an_absent_or_partial_set_gets_one_line_with_the_command(tmp_path, monkeypatch):
    monkeypatch.setenv("STSJAX_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"\A[^\n]*is not in [^\n]*`stsjax data fetch ud`[^\n]*\Z"):
        require("ud")
    (tmp_path / "ud").mkdir()
    *others, last = SOURCES["ud"].files
    for file in others:
        file.local.touch()
    with pytest.raises(InputError, match=f"lacks {last.path}"):
        require("ud")
    last.local.touch()
    assert require("ud") == tmp_path / "ud"
