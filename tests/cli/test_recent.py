"""A repeated command reuses its fit."""

import pytest

from stsjax.fitting import fit, recent


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STSJAX_CACHE", str(tmp_path / "cache"))


def test_a_command_samples_again_only_if_its_fit_would_differ(command, monkeypatch):
    seeds, sample = [], fit.sample

    def counting(fits, *rest):
        seeds.append(fits[0].seed)
        return sample(fits, *rest)

    monkeypatch.setattr(fit, "sample", counting)
    first, again, other = (
        command(f"grade long.csv --range 0 5 --seed {seed} -o -").out for seed in (0, 0, 1)
    )
    assert seeds == [(0,), (1,)]
    monkeypatch.setattr(recent, "is_on", lambda: False)
    assert first == again == command("grade long.csv --range 0 5 -o -").out != other


def test_only_a_few_small_fits_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "MOST_BYTES", 5)
    assert [recent.reused("large", lambda each=each: each) for each in (b"former", b"latter")] == [
        b"former",
        b"latter",
    ]
    for number in range(recent.MOST_FITS + 3):
        recent.reused(number, lambda: b"small")
    assert len(list(tmp_path.glob("cache/fits/*"))) == recent.MOST_FITS
