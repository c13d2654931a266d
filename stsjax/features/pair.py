"""One pair of texts, as the feature sets take it."""

from typing import NamedTuple

from stsjax.tasks import TASKS, Task


class Pair(NamedTuple):
    """Two texts, the name of their task, and the question that `text_b` answers, if any."""

    task: str
    text_a: str
    text_b: str
    prompt: str

    @property
    def traits(self) -> Task:
        return TASKS[self.task]

    @property
    def is_unreferenced(self) -> bool:
        return self.traits.has_prompt and not self.text_a.strip()
