"""A monolingual word aligner, after Sultan, Bethard and Sumner (2014)."""

from collections import defaultdict

from stsjax.features.paraphrases import Paraphrases
from stsjax.text.tokens import Sentence

Link = tuple[int, int]  # a token's index in the first text, and one in the second

WINDOW = 3
MAX_CANDIDATES = 12


def align(a: Sentence, b: Sentence, paraphrases: Paraphrases | None = None) -> list[Link]:
    """Link the tokens of two texts that mean the same, in the order of the first."""
    places = defaultdict(list)
    for j, token in enumerate(b):
        for form in {token.word, token.lemma}:
            places[form].append(j)
    similar: dict[Link, float] = {}
    for i, token in enumerate(a):
        forms = {token.word, token.lemma}
        others = {other for form in forms for other in (paraphrases or {}).get(form, ())}
        for group, similarity in ((others, 0.9), (forms, 1.0)):
            for form in places.keys() & group:
                for j in places[form][:MAX_CANDIDATES]:
                    similar[i, j] = similarity
    steps = [step for step in range(-WINDOW, WINDOW + 1) if step]
    scored = []
    for (i, j), similarity in similar.items():
        near = [(i + k, j + m) for k in steps for m in steps]
        context = sum(similar[link] for link in near if link in similar and a[link[0]].is_content)
        if (a[i].is_content and b[j].is_content) or (i - 1, j - 1) in similar or (i + 1, j + 1) in similar:
            scored.append((-0.9 * similarity - 0.1 * context, i, j))
    links: dict[int, int] = {}
    taken = set()
    for _, i, j in sorted(scored):
        if i not in links and j not in taken:
            links[i] = j
            taken.add(j)
    return sorted(links.items())


def aligned_content(a: Sentence, b: Sentence, links: list[Link]) -> tuple[int, int]:
    """How many content words of each text have a link."""
    return sum(a[i].is_content for i in {i for i, _ in links}), sum(
        b[j].is_content for j in {j for _, j in links}
    )
