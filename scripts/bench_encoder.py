"""Time the JAX encoder beside sentence-transformers, on the same model, sentences and cores.

    python scripts/bench_encoder.py --reference-python /path/to/an/environment/with/torch/bin/python

Each engine runs in a process of its own, and they take turns. The best round of each is reported.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version

import numpy as np

ENGINES = {"stsjax": "jax", "sentence-transformers": "torch"}


def load(engine: str, model: str, batch_size: int) -> Callable[[list[str]], np.ndarray]:
    if engine == "stsjax":
        from stsjax.text.encoder import load_encoder

        encoder = load_encoder(model)
        return lambda texts: np.stack([encoded.vector for encoded in encoder.encode(texts)])
    from sentence_transformers import SentenceTransformer

    reference = SentenceTransformer(model, device="cpu")
    return lambda texts: reference.encode(texts, batch_size=batch_size)


def measure(engine: str, model: str, batch_size: int, texts: list[str]) -> dict:
    start = time.perf_counter()
    encode = load(engine, model, batch_size)
    encode([texts[0], max(texts, key=len)])
    ready, cpu = time.perf_counter(), time.process_time()
    vectors = encode(texts)
    return {
        "wall": time.perf_counter() - ready,
        "cpu": time.process_time() - cpu,
        "start": ready - start,
        "name": f"{engine} {version(engine)} ({ENGINES[engine]} {version(ENGINES[engine])})",
        "vectors": vectors.tolist(),
    }


def compare(args: argparse.Namespace) -> None:
    from stsjax.data import corpora

    pairs = corpora.sts_domains()
    sentences = sorted({*pairs["text_a"], *pairs["text_b"]})
    texts = np.random.default_rng(0).choice(sentences, args.texts, replace=False).tolist()
    rounds: dict[str, list[dict]] = {engine: [] for engine in ENGINES}
    for _ in range(args.rounds):
        for engine, python in zip(ENGINES, [sys.executable, args.reference_python], strict=True):
            child = subprocess.run(
                [python, __file__, "--engine", engine, *sys.argv[1:]],
                input=json.dumps(texts).encode(),
                stdout=subprocess.PIPE,
                env=os.environ | {"JAX_PLATFORMS": "cpu"},
                check=True,
            )
            rounds[engine].append(json.loads(child.stdout))
    ours, theirs = (min(results, key=lambda result: result["wall"]) for results in rounds.values())
    print(f"{args.model}, {len(texts)} STS sentences")
    print(f"{'':56}{'texts/s':>10}{'texts/CPU s':>14}{'start-up s':>12}")
    for result in (ours, theirs):
        wall, cpu = len(texts) / result["wall"], len(texts) / result["cpu"]
        print(f"{result['name']:56}{wall:10.0f}{cpu:14.0f}{result['start']:12.1f}")
    print(f"Speed ratio: {theirs['wall'] / ours['wall']:.2f}")
    print(f"Largest difference: {np.abs(np.subtract(ours['vectors'], theirs['vectors'])).max():.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--reference-python", default=sys.executable, help="has sentence-transformers")
    parser.add_argument("--texts", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=32, help="for sentence-transformers")
    parser.add_argument("--engine", choices=ENGINES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.engine:
        json.dump(measure(args.engine, args.model, args.batch_size, json.load(sys.stdin)), sys.stdout)
    else:
        compare(args)


if __name__ == "__main__":
    main()
