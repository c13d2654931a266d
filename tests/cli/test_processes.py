"""What only a process of its own can show."""

import os
import subprocess
import sys
from pathlib import Path

from tests.cli.sheets import LONG, as_csv

# `score` in chunks of four rows, which reports once the first is written and then waits to be killed.
STALLING = """
import sys, threading
from stsjax.api import scorer
from stsjax.cli import main, score

def stalling(*arguments, chunks=scorer.scored_chunks):
    yield next(chunks(*arguments))
    print("stalled", flush=True)
    threading.Event().wait()

score.ROWS_PER_CHUNK, scorer.scored_chunks = 4, stalling
main.main(sys.argv[1:])
"""
TEARING = """
import jax, zlib
from stsjax.cli.runtime import set_up_jax
from stsjax.files import cache_folder

def double(x):
    return 2 * x

set_up_jax("cpu")
jax.jit(double)(1.0)
[entry] = cache_folder().glob("compiled/jit_double*")
entry.write_bytes(entry.read_bytes()[:100])
jax.clear_caches()
print(jax.jit(double)(1.0) == 2 and len(zlib.decompress(entry.read_bytes())) > 100)
"""
HELP = """
import contextlib, sys
from stsjax.cli.main import main

for command in "", "fit", "score", "grade", "rank", "suggest", "evaluate", "report", "data":
    with contextlib.suppress(SystemExit):
        main([*command.split(), "--help"])
print(sorted({"jax", "polars", "arviz", "numpy"} & set(sys.modules)))
"""


def test_help_imports_nothing_heavy():
    printed = subprocess.run([sys.executable, "-c", HELP], capture_output=True, text=True, check=True).stdout
    assert printed.count("usage: stsjax") == 9
    assert printed.endswith("[]\n")


def test_a_saved_model_gives_the_same_numbers_in_a_new_process(command, long_model):
    here = command("score long.csv --range 0 5 -o -").out
    arguments = [sys.executable, "-m", "stsjax", "score", "-", "--model", long_model, "-o", "-"]
    assert subprocess.run(arguments, input=as_csv(LONG), capture_output=True, text=True).stdout == here


def test_a_killed_command_leaves_the_input_and_the_earlier_output_whole(command, long_model):
    Path("out.csv").write_text("earlier")
    arguments = [sys.executable, "-c", STALLING, "score", "long.csv", "--model", long_model, "-o", "out.csv"]
    arguments.append("--force")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "stalled\n"
        finally:
            process.kill()
    assert len(list(Path().glob(".*.part.csv"))) == 1
    assert Path("out.csv").read_text() == "earlier"
    assert Path("long.csv").read_text() == as_csv(LONG)


def test_a_torn_entry_of_the_compilation_cache_is_replaced_without_a_word(tmp_path):
    environment = os.environ | {"STSJAX_CACHE": str(tmp_path), "JAX_COMPILATION_CACHE_DIR": ""}
    run = subprocess.run([sys.executable, "-c", TEARING], env=environment, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("True\n", "")
