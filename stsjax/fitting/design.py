"""From labelled examples to a model that is ready to sample. Experiments and `Scorer` both come here."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from stsjax.data.label_range import LabelRange
from stsjax.errors import InputError, check_choice
from stsjax.fitting.beliefs import STRICTNESS, Lessons, Standardizer, belief, strictness
from stsjax.fitting.dataset import Dataset
from stsjax.fitting.grouping import Grouping
from stsjax.fitting.labels import check_proper
from stsjax.model.likelihoods import Gaussian, Logistic
from stsjax.model.priors import better_spec, paper_spec
from stsjax.model.robust import with_outliers
from stsjax.model.spec import ModelData, ModelSpec, members
from stsjax.model.text_effect import Basis
from stsjax.model.tree import Tree

MODELS = ("adaptive", "global", "individual", "robust")
PRIORS = ("paper", "weak", "shipped")
MAX_LEVELS = 8
RESERVED = ("noise", "amplitude", "apart", "smooth", "basis", "score", "relevant")  # the model's own sites


@dataclass(frozen=True)
class Choices:
    model: str
    prior: str
    scale: LabelRange
    lessons: Lessons = field(default_factory=dict)
    max_scale: float | None = None  # of `prior=paper`; by default the paper's own

    def __post_init__(self) -> None:
        check_choice("model", self.model, MODELS)
        check_choice("prior", self.prior, PRIORS)


class Design:
    """The tree, the spec and the rows of one fit. Every place in `examples` gets a node, labelled or not."""

    def __init__(self, examples: Dataset, choices: Choices) -> None:
        self.choices = choices
        self.outline = Grouping.of(examples.places, by_question=choices.prior != "paper")
        _check_levels(self.outline.names)
        groups = self.outline.groups(examples.places)
        self.tree = self.outline.grow([path for _, path, _ in groups], choices.model)
        self.domain_depth = _depth(self.tree, self.outline.domain)
        leaf, tasks = np.zeros(len(examples), int), [set[str]() for _ in self.tree.nodes[-1]]
        for task, path, index in groups:
            leaf[index] = node = self.tree.lineage(path)[-1]
            tasks[node].add(task)
        labelled = ~np.isnan(examples.label)
        self.examples, leaf = examples[labelled], leaf[labelled]
        self.tasks = sorted(set.union(*tasks))
        self.task_depth = _depth(self.tree, int(len(self.tasks) > 1))
        # One weight vector for several tasks needs one meaning for each column.
        self._joint = choices.model == "global" and len(self.tasks) > 1
        self._lessons = {
            task: choices.lessons[task] for task in self.tasks if task in choices.lessons and not self._joint
        }
        self._strict = [task for task, lesson in self._lessons.items() if "strictness" in lesson]
        self._scalers = {task: self._scaler(task) for task in self.tasks}
        self.bases, basis = self._smooth(leaf)
        binary = self.examples.binary
        label = np.where(binary, self.examples.label, choices.scale.to_unit(self.examples.label))
        likelihoods = tuple(dict.fromkeys(Logistic() if t == "asr" else Gaussian() for t in self.tasks[::-1]))
        self.rows = ModelData(
            self.features(self.examples), leaf, binary * (len(likelihoods) - 1), label, basis
        )
        self.spec = self._spec(tasks)._replace(likelihoods=likelihoods)
        if choices.prior == "paper":
            check_proper(self.spec, self.rows)

    def features(self, examples: Dataset) -> Float[np.ndarray, "pair feature"]:
        """The bias and the columns, standardised as this model has them."""
        matrix = np.zeros((len(examples), 1 + examples.columns.width + len(self._strict)))
        matrix[:, 0] = 1
        for task in examples.places["task"].unique():
            own, (centre, width) = (examples.places["task"] == task).to_numpy(), self._scalers[task]
            columns = examples.columns.filter(own)
            matrix[own, 1 : 1 + columns.width] = (columns.to_numpy() - centre) / width
            if task in self._strict:
                matrix[own, -1] = strictness(columns, self._lessons[task])
        return matrix

    def _scaler(self, task: str) -> Standardizer:
        columns = self.examples.columns
        if self.choices.prior == "paper":
            return Standardizer(np.zeros(columns.width), np.ones(columns.width))
        if self._joint:
            return Standardizer.fit(columns, None)
        return Standardizer.fit(columns.filter(self.examples.places["task"] == task), self._lessons.get(task))

    def _smooth(self, leaf: np.ndarray) -> tuple[dict[int, Basis], np.ndarray | None]:
        embedding = self.examples.embedding
        if self.choices.prior == "paper" or embedding is None or self.tasks == ["asr"]:
            return {}, None
        by_leaf = members(leaf, ~self.examples.binary, len(self.tree.nodes[-1]))
        bases = {node: Basis.fit(embedding[index]) for node, index in enumerate(by_leaf) if len(index)}
        matrix = np.zeros((len(leaf), max((len(basis.stretch) for basis in bases.values()), default=1)))
        for node, basis in bases.items():
            matrix[by_leaf[node], : len(basis.stretch)] = basis(embedding[by_leaf[node]])[0]
        return bases, matrix

    def _spec(self, leaf_tasks: list[set[str]]) -> ModelSpec:
        tree, choices = self.tree, self.choices
        columns = [*self.examples.columns.columns, *[STRICTNESS] * len(self._strict)]
        graded = np.array([tasks != {"asr"} for tasks in leaf_tasks])
        task_depth = self.task_depth
        if choices.prior == "paper":
            max_scale = choices.max_scale or (10.0 if len(self.tasks) > 1 else 100.0)
            spec = paper_spec(tree, ["bias", *columns], graded, max_scale=max_scale, noise_depth=task_depth)
        else:
            owners = dict(
                zip(tree.ancestors(len(tree.levels) - 1, task_depth), map(max, leaf_tasks), strict=True)
            )
            state = {"has_children": task_depth < len(tree.levels) - 1, "has_labels": len(self.examples) > 0}
            beliefs = [
                belief(task, columns, self._lessons.get(task), **state) for _, task in sorted(owners.items())
            ]
            spec = better_spec(
                tree,
                ["bias", *columns],
                graded,
                beliefs,
                task_depth=task_depth,
                noise_depth=self.domain_depth,
                smooth=self.rows.basis is not None,
            )
        if choices.model != "robust":
            return spec
        if len(tree.levels) - 1 == task_depth:
            raise InputError("The robust model compares domains, and there are none. Name a level.")
        return with_outliers(spec, max(self.domain_depth, task_depth + 1))


def _depth(tree: Tree, length: int) -> int:
    """The level whose paths have this length, or the only level."""
    return tree.lengths.index(length) if len(tree.levels) > 1 else 0


def _check_levels(names: tuple[str, ...]) -> None:
    for name in set(names) & set(RESERVED):
        raise InputError(
            f"A level cannot be called {name!r}, which the model uses itself. Rename that column."
        )
    if len(names) > MAX_LEVELS:
        raise InputError(
            f"The tree has {len(names)} levels, and the limit is {MAX_LEVELS}. Name fewer levels."
        )
