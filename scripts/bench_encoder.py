"""Time a model in JAX beside sentence-transformers, on the same texts and cores.

    python scripts/bench_encoder.py [--cross] --reference-python /an/environment/with/torch/bin/python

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

ENCODER, ENTAILMENT_MODEL = "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/nli-MiniLM2-L6-H768"
ENGINES = {"stsjax": "jax", "sentence-transformers": "torch"}


def load(engine: str, args: argparse.Namespace) -> Callable[[list], np.ndarray]:
    """Return a function that maps texts to their vectors, or pairs to their logits."""
    if engine == "stsjax":
        from stsjax.text.encoder import load_cross_encoder, load_encoder

        if args.cross:
            return lambda pairs: np.vstack(load_cross_encoder(args.model).window_logits(pairs))
        return lambda texts: np.stack([encoded.vector for encoded in load_encoder(args.model).encode(texts)])
    from sentence_transformers import CrossEncoder, SentenceTransformer
    from torch.nn import Identity

    if args.cross:
        crossing = CrossEncoder(args.model, device="cpu", activation_fn=Identity())
        return lambda pairs: crossing.predict(pairs, batch_size=args.batch_size).reshape(len(pairs), -1)
    reference = SentenceTransformer(args.model, device="cpu")
    return lambda texts: reference.encode(texts, batch_size=args.batch_size)


def measure(engine: str, args: argparse.Namespace, texts: list) -> dict:
    """Time one engine. JAX's time includes compiling any shapes that the first two texts lack."""
    start = time.perf_counter()
    encode = load(engine, args)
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


def sample(count: int, of_pairs: bool) -> list:
    from stsjax.data import corpora

    pairs = corpora.mohler_domains() if of_pairs else corpora.sts_domains()
    texts = sorted(
        set(pairs["text_b", "text_a"].rows()) if of_pairs else {*pairs["text_a"], *pairs["text_b"]}
    )
    return [texts[index] for index in np.random.default_rng(0).choice(len(texts), count, replace=False)]


def compare(args: argparse.Namespace) -> None:
    texts = sample(args.texts, args.cross)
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
    print(f"{args.model}, {len(texts)} {'answers with their references' if args.cross else 'STS sentences'}")
    print(f"{'':56}{'texts/s':>10}{'texts/CPU s':>14}{'start-up s':>12}")
    for result in (ours, theirs):
        wall, cpu = len(texts) / result["wall"], len(texts) / result["cpu"]
        print(f"{result['name']:56}{wall:10.1f}{cpu:14.1f}{result['start']:12.1f}")
    print(f"Speed ratio: {theirs['wall'] / ours['wall']:.2f}")
    print(f"Largest difference: {np.abs(np.subtract(ours['vectors'], theirs['vectors'])).max():.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cross", action="store_true", help="time a cross-encoder")
    parser.add_argument("--model", help="default: the sentence encoder, or the entailment model")
    parser.add_argument("--reference-python", default=sys.executable, help="has sentence-transformers")
    parser.add_argument("--texts", type=int, help="default: 2,000 texts, or 400 pairs")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=32, help="for sentence-transformers")
    parser.add_argument("--engine", choices=ENGINES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.model = args.model or (ENTAILMENT_MODEL if args.cross else ENCODER)
    args.texts = args.texts or (400 if args.cross else 2000)
    if args.engine:
        json.dump(measure(args.engine, args, json.load(sys.stdin)), sys.stdout)
    else:
        compare(args)


if __name__ == "__main__":
    main()
