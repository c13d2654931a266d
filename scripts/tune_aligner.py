"""Tune the aligner's weights on Brockett's (2007) dev set, and score the links on the test set.

    stsjax data fetch alignment ppdb
    python scripts/tune_aligner.py [--parser stanza|FOLDER | --spacy MODEL]

With no parser, the weights of the dependency context keep their starting values.
"""

import argparse
import json
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from stsjax.data.sources import require
from stsjax.features import paper
from stsjax.features.aligner import TUNED, Link, Weights, align
from stsjax.features.paraphrases import load_paraphrases
from stsjax.text import stanza_parser
from stsjax.text.tokens import Sentence, parsed, token

Analyser = Callable[[list[list[str]]], list[Sentence]]
Aligner = Callable[[Sentence, Sentence], Iterable[Link]]

START = Weights(
    paraphrase=0.7,
    run=0.2,
    window=0.2,
    dependency=0.2,
    threshold=0.8,
    stop_run=0.4,
    stop_before=1.0,
    stop_after=1.0,
    stop_dependency=0.4,
    stop_inflected=0.0,
)
DEPENDENCY_WEIGHTS = ["dependency", "stop_dependency"]
STEPS = (0.8, 0.4, 0.2, 0.1, 0.05)


class Example(NamedTuple):
    a: Sentence
    b: Sentence
    gold: set[Link]


class Score(NamedTuple):
    precision: float
    recall: float
    f1: float


def read(part: str, analyse: Analyser) -> list[Example]:
    entries = json.loads((require("alignment") / "msr-rte2" / f"RTE2_{part}_M.align.json").read_bytes())
    sources, targets = (analyse([entry[side].split() for entry in entries]) for side in ("source", "target"))
    links = [[link.split("-") for link in entry["sureAlign"].split()] for entry in entries]
    golds = [{(int(i), int(j)) for i, j in gold} for gold in links]
    return [Example(*fields) for fields in zip(sources, targets, golds, strict=True)]


def score(aligner: Aligner, examples: list[Example]) -> Score:
    """Return the precision and recall over all the links of the corpus, punctuation included."""
    found = [set(aligner(a, b)) for a, b, _ in examples]
    right = sum(len(links & example.gold) for links, example in zip(found, examples, strict=True))
    precision, recall = right / sum(map(len, found)), right / sum(len(example.gold) for example in examples)
    return Score(precision, recall, 2 * precision * recall / (precision + recall))


def with_ppdb(weights: Weights) -> Aligner:
    return partial(align, paraphrases=load_paraphrases(), weights=weights)


def tune(weights: Weights, names: list[str], examples: list[Example]) -> Weights:
    """Maximise the F1 by coordinate ascent on the weights, in shrinking steps."""
    best = score(with_ppdb(weights), examples).f1
    for size in STEPS:
        for name, step in ((name, step) for name in names for step in (size, -size)):
            while True:
                trial = weights._replace(**{name: round(getattr(weights, name) + step, 2)})
                if not 0 < trial.paraphrase < 1 or (f1 := score(with_ppdb(trial), examples).f1) <= best:
                    break
                weights, best = trial, f1
    return weights


def identical_words(a: Sentence, b: Sentence) -> list[Link]:
    """Align each token with the first free token that is spelt the same, as a baseline."""
    partner: dict[int, int] = {}
    for i, wanted in enumerate(a):
        for j in (j for j, other in enumerate(b) if other.word == wanted.word and j not in partner):
            partner[j] = i
            break
    return [(i, j) for j, i in partner.items()]


def built_in(sentences: list[list[str]]) -> list[Sentence]:
    return [tuple(map(token, words)) for words in sentences]


def with_stanza(parser: str, sentences: list[list[str]]) -> list[Sentence]:
    return [parsed(words) for words in stanza_parser.parse_tokens(sentences, parser)]


def with_spacy(model: str, sentences: list[list[str]]) -> list[Sentence]:
    import spacy

    pipeline = spacy.load(model, exclude=["ner"])
    documents = pipeline.pipe(spacy.tokens.Doc(pipeline.vocab, words) for words in sentences)
    return [
        parsed((word.text, word.lemma_, head) for word, head in zip(doc, universal_heads(doc), strict=True))
        for doc in documents
    ]


def universal_heads(document: Any) -> list[int]:
    """Return spaCy's heads, moved to where Universal Dependencies, and so Stanza, has them."""
    heads = [-1 if word.head == word else word.head.i for word in document]
    for word in document:
        head = heads[word.i]
        if word.dep_ == "conj" and head >= 0 and document[head].dep_ == "conj":
            heads[word.i] = heads[head]  # conjuncts hang on the first
        elif word.dep_ in ("pobj", "pcomp", "attr", "acomp") and head == word.head.i:
            # A preposition's object, or a copula's predicate, takes its place.
            heads = [word.i if old == head else old for old in heads]
            heads[word.i], heads[head] = heads[head], word.i
    return heads


def without_heads(examples: list[Example]) -> list[Example]:
    def flat(sentence: Sentence) -> Sentence:
        return tuple(word._replace(head=-1) for word in sentence)

    return [Example(flat(a), flat(b), gold) for a, b, gold in examples]


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parsers = options.add_mutually_exclusive_group()
    parsers.add_argument("--parser", help="'stanza', or a folder of Stanza's models")
    parsers.add_argument("--spacy", help="the name or folder of a spaCy pipeline, to parse with in its place")
    arguments = options.parse_args()

    plain = [read(part, built_in) for part in ("dev", "test")]
    weights = tune(START, [name for name in Weights._fields if name not in DEPENDENCY_WEIGHTS], plain[0])
    rows: dict[str, tuple[Aligner, list[list[Example]]]] = {
        "identical words alone": (identical_words, plain),
        "no PPDB": (partial(align, weights=weights), plain),
        "every paraphrase": (with_ppdb(weights._replace(threshold=paper.WEIGHTS.threshold)), plain),
        "no dependency context": (with_ppdb(weights), plain),
    }
    if model := arguments.parser or arguments.spacy:
        analyse = partial(with_stanza if arguments.parser else with_spacy, model)
        trees = [read(part, analyse) for part in ("dev", "test")]
        weights = tune(weights, DEPENDENCY_WEIGHTS, trees[0])
        rows["parser's lemmas only"] = (with_ppdb(weights), [without_heads(part) for part in trees])
        rows["dependency context"] = (with_ppdb(weights), trees)

    print(weights, "are" if weights == TUNED else "differ from", "the defaults.\n")
    print(f"{'':24}{'dev F1':>10}{'test P':>10}{'test R':>10}{'test F1':>10}")
    for name, (aligner, (dev, test)) in rows.items():
        figures = (score(aligner, dev).f1, *score(aligner, test))
        print(f"{name:24}" + "".join(f"{figure:10.3f}" for figure in figures))


if __name__ == "__main__":
    main()
