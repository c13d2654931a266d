"""Mark a course through the API of `stsjax mark`, and count the actions and the waits.

    python scripts/bench_mark.py [MODULE ...] [--seeds 3] [--answers 5000] [--features meaning]

A scripted grader gives the true marks of a module of SciEntsBank, at a risk of 5%. A mark is one action, and
so is each answer taken out of a group. The rival marks each distinct answer once. `speed` marks a large
class at one key press a second, beside the time that `grade` takes after a new label. Settings are chosen on
the module LF.
"""

import argparse
import json
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from stsjax.experiments import datasets

COMMAND = [sys.executable, "-m", "stsjax"]
PRESSES, PAUSE_SECONDS = 100, 1.0
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(address: str, **body: Any) -> bytes:
    data = json.dumps(body).encode() if body else None
    with OPENER.open(urllib.request.Request(address, data, {"Content-Type": "application/json"})) as reply:
        return reply.read()


def caught_up(address: str, question: int) -> dict[str, Any]:
    while not (meter := json.loads(fetch(f"{address}meter")))["current"]:
        time.sleep(0.03)
    assert not meter["error"], meter["error"]
    return json.loads(fetch(f"{address}next", question=question))


@contextmanager
def serving(answers: pl.DataFrame, *flags: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the page's address, and the arguments that it shares with `grade`."""
    with TemporaryDirectory() as folder:
        answers.select("prompt", "text_a", "text_b", id=pl.int_range(pl.len())).write_csv(f"{folder}/a.csv")
        shared = [f"{folder}/a.csv", "--labels", f"{folder}/marks.csv", "--accept", "0.05", "--step", "1"]
        shared += ["--range", "0", "1", *flags, "-o", f"{folder}/graded.csv"]
        command = [*COMMAND, "mark", *shared, "--no-browser"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                assert server.stdout is not None
                yield server.stdout.readline().strip(), shared
            finally:
                server.kill()


def press(state: dict[str, Any], truth: np.ndarray) -> tuple[dict[str, Any], int]:
    """Return the request that gives an offer its commonest true mark, and the actions that this takes."""
    offer = state["offer"]
    marks = [truth[each["rows"][0]] for each in offer["wordings"]]
    [(points, count)] = Counter(marks).most_common(1)
    rows = [
        row
        for each, own in zip(offer["wordings"], marks, strict=True)
        if own == points
        for row in each["rows"]
    ]
    request = {
        "rows": rows,
        "points": points,
        "check": offer["isCheck"],
        "question": state["question"]["number"],
    }
    return request, 1 + len(marks) - count


def finish(answers: pl.DataFrame, *flags: str) -> dict[str, float]:
    truth, actions, is_marked = answers["label"].to_numpy(), 0, np.zeros(answers.height, bool)
    with serving(answers, *flags) as (address, _):
        state = caught_up(address, 0)
        while True:
            while state["offer"]:
                request, taken = press(state, truth)
                fetch(f"{address}mark", **request)
                is_marked[request["rows"]], actions = True, actions + taken
                state = caught_up(address, request["question"])
            fetch(f"{address}finish", question=0)
            if not (state := caught_up(address, 0))["offer"]:
                break
        found = pl.read_csv(fetch(f"{address}download/graded.csv"))["prediction"].to_numpy()
    return {
        "distinct": state["total"],
        "actions": actions,
        "share": actions / state["total"],
        "unmarked": np.sum(~is_marked),
        "wrong": np.mean((found != truth)[~is_marked]),
    }


def speed(answers: pl.DataFrame, *flags: str) -> dict[str, float]:
    waits = []
    with serving(answers, *flags) as (address, shared):
        state = caught_up(address, 0)
        for _ in range(PRESSES):
            request, start = press(state, answers["label"].to_numpy())[0], time.perf_counter()
            state = json.loads(fetch(f"{address}mark", **request))
            waits.append(time.perf_counter() - start)
            time.sleep(PAUSE_SECONDS)
        caught_up(address, 0)
        start = time.perf_counter()
        subprocess.run([*COMMAND, "grade", *shared], check=True, capture_output=True)
        rival = time.perf_counter() - start
    return {"median": np.median(waits), "90%": np.quantile(waits, 0.9), "longest": max(waits), "grade": rival}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("modules", nargs="*", default=["EV", "speed"], metavar="MODULE")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--answers", type=int, default=5000)
    parser.add_argument("--features", default="meaning")
    args = parser.parse_args()
    answers, flags = datasets.public("scientsbank").pairs, ["--features", args.features]
    for name in args.modules:
        for seed in range(1 if name == "speed" else args.seeds):
            if name == "speed":
                found = speed(answers.sort("part", descending=True).head(args.answers), *flags)
            else:
                found = finish(answers.filter(domain=name), *flags, "--seed", str(seed))
            print(name, *(f"{key} {value:.3g}" for key, value in found.items()), flush=True)


if __name__ == "__main__":
    main()
