import subprocess
import sys

import polars as pl

from stsjax.features import batches
from stsjax.features.sets import FeatureSet, extract

PAIRS = pl.DataFrame(
    {"task": "sas", "text_a": "four legs", "text_b": [f"{count} legs" for count in range(9)]}
)
# It has no guard on __main__. It waits until a helper has done the first batch, which is the helper's last.
SCRIPT = """
import time
import loky
from stsjax.features import batches, cache, light
from stsjax.features.recipe import FeatureSet, Pair
from stsjax.store import Store

print("started")
batches.PAIRS_PER_BATCH = batches.PAIRS_PER_CORE = 2
loky.cpu_count = lambda: 2
pairs = [Pair("sts", "four legs", f"{count} legs", "") for count in range(6)]
extractor = batches.Extractor(light.Light(), FeatureSet("light"), Store("features", {}))
with extractor.helped(pairs):
    while not cache.is_cached(pairs[0], extractor.store):
        time.sleep(0.1)
assert all(cache.is_cached(pair, extractor.store) for pair in pairs)
own = light.Light().compute(pairs, FeatureSet("light"))
assert [row.columns for row in extractor.run(pairs)[0]] == [row.columns for row in own]
"""


def test_batches_change_no_value(monkeypatch, tmp_path):
    whole = extract(PAIRS, FeatureSet("light"))
    monkeypatch.setenv("STSJAX_CACHE", str(tmp_path))
    monkeypatch.setattr(batches, "PAIRS_PER_BATCH", 2)
    parts = extract(PAIRS, FeatureSet("light"))
    assert parts.columns.equals(whole.columns) and parts.evidence.equals(whole.evidence)
    assert (parts.embedding == whole.embedding).all()


def test_a_helper_gives_the_same_rows_and_does_not_run_the_users_script(monkeypatch, tmp_path):
    monkeypatch.setenv("STSJAX_CACHE", str(tmp_path))
    (tmp_path / "script.py").write_text(SCRIPT)
    run = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=300
    )
    assert (run.returncode, run.stdout, run.stderr) == (0, "started\n", "")
