"""This module turns labelled rows into a model that is ready to sample, for experiments and `Fit` alike.

`build_design` makes every choice that depends on the labels, and `Design.of` builds the model from those.
A model file holds the choices, so that its model is the same whatever a later release would choose.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from jaxtyping import Float

from stsjax.config import AUTO, Settings
from stsjax.data.label_range import UNIT, LabelRange
from stsjax.data.row_flags import RowFlags
from stsjax.errors import InputError
from stsjax.fitting import judged
from stsjax.fitting.choice import Choice, Labels, choose
from stsjax.fitting.dataset import QUESTION_ID, Dataset
from stsjax.fitting.extra_terms import find_precedents, imputed_features
from stsjax.fitting.graders import GRADER, answer_numbers, grader_names, grader_numbers
from stsjax.fitting.grouping import Grouping
from stsjax.fitting.labels import are_narrow, check_proper
from stsjax.fitting.peers import NO_PEERS, PEER_COLUMNS, Peers, among_peers
from stsjax.fitting.standardizer import Standardizer
from stsjax.flags import Flag
from stsjax.model import grades
from stsjax.model.build import log_normal_spec, uniform_spec, with_graders, with_outliers
from stsjax.model.likelihoods import LIKELIHOODS, Bernoulli, Censored, Gaussian, Likelihood, Ordinal
from stsjax.model.prior import PretrainedPrior, Prior
from stsjax.model.spec import ModelData, ModelSpec, Plate, members
from stsjax.model.task_prior import READERS, STRICTNESS, strictness, task_prior
from stsjax.model.text_effect import Basis
from stsjax.model.tree import Tree
from stsjax.tasks import Task

MAX_LEVELS = 8
# These are the names of the model's own NumPyro sites and plates.
RESERVED = ("noise", "amplitude", "apart", "smooth", "basis", "score", "relevant")
RESERVED_WITH_GRADERS = ("severity", "grader_noise", "answer_noise", "shared_answer")
PAPER_MAX_SCALE, PAPER_MULTITASK_MAX_SCALE = 100.0, 10.0


@dataclass(frozen=True, eq=False)
class TaskDesign:
    """A task's design holds the likelihood, label range, standardisation and prior of that task's rows."""

    likelihood: Likelihood
    label_range: LabelRange
    standardizer: Standardizer
    pretrained: PretrainedPrior | None
    step: float | None = None  # in points
    extrapolation: float = 0.0  # This is `Prior.extrapolation` if the labels are narrow, and else 0.

    def steps(self, max_points: Float[np.ndarray, " pair"]) -> Float[np.ndarray, " pair"] | None:
        """Return each row's step between grades on the unit scale, or None if grades have no step."""
        if isinstance(self.likelihood, Bernoulli):
            return np.ones(len(max_points))
        return None if self.step is None else self.step / self.label_range.spans(max_points)

    @property
    def has_strictness(self) -> bool:
        return self.pretrained is not None and "strictness" in self.pretrained


@dataclass(frozen=True, eq=False)
class Design:
    """A design is a model with its data, ready to be sampled."""

    prior: Prior
    tasks: Mapping[str, TaskDesign]
    choice: Choice  # of the graded labels' likelihood
    peers: Peers
    grouping: Grouping
    tree: Tree
    task_depth: int  # the level of the tree whose nodes are tasks, or else the root
    domain_depth: int
    bases: Mapping[int, Basis]  # of the text effect, by leaf
    spec: ModelSpec
    data: ModelData
    precedents: Dataset  # as `find_precedents` gives them
    model: str | Callable  # a model's name, or a user's function
    covariates: pl.DataFrame | None  # of the rows, for that function

    @classmethod
    def of(
        cls,
        labelled: Dataset,
        settings: Settings,
        peers: Peers,
        choice: Choice,
        tasks: Mapping[str, TaskDesign],
    ) -> Self:
        """Build the model with a leaf for each group of the rows, or for each task if there are no rows."""
        prior, groups = settings.prior_value, labelled.groups if len(labelled) else _unnamed(labelled, tasks)
        grouping = Grouping.of(groups, labelled.levels, by_question=prior.question_level)
        tree = grouping.tree(groups, settings.model_name)
        leaf, leaf_tasks = np.zeros(groups.height, int), [set[str]() for _ in tree.nodes[-1]]
        for task, path, rows in grouping.split(groups):
            leaf[rows] = node = tree.lineage(path)[-1]
            leaf_tasks[node].add(task)

        precedents = find_precedents(labelled, settings.stated_range or UNIT)
        labelled = _with_peers(labelled, tasks, prior, peers)
        likelihoods = tuple(dict.fromkeys(each.likelihood for each in tasks.values()))
        data = _data(labelled, leaf[: len(labelled)], tasks, likelihoods, prior)
        answers = np.flatnonzero(np.array([each.unit_scale for each in likelihoods])[data.family])
        if graders := grader_names(labelled.graded()):
            data, answers = _with_answers(data, labelled, answers, graders)
        bases: dict[int, Basis] = {}
        if (
            prior.text_effect
            and labelled.embedding is not None
            and any(each.unit_scale for each in likelihoods)
        ):
            data, bases = _with_basis(data, labelled.embedding, answers, len(leaf_tasks), prior)

        depths = _depth(tree, int(len(tasks) > 1)), _depth(tree, grouping.domain)
        columns = [*labelled.columns.columns, *_added_columns(labelled, tasks, prior)]
        # A leaf that serves several tasks takes the prior of one on the unit scale, if it has such a task.
        owners = [
            tasks[max(own, key=lambda task: (tasks[task].likelihood.unit_scale, task))] for own in leaf_tasks
        ]
        spec = _spec(
            tree,
            columns,
            likelihoods,
            owners,
            prior,
            data,
            *depths,
            len(tasks) > 1,
            labelled.judged is not None,
        )
        if settings.model == "robust":
            if len(tree.levels) - 1 == depths[0]:
                raise InputError("The robust model compares domains, and there are none. Name a level.")
            spec = with_outliers(spec, max(depths[1], depths[0] + 1), prior)
        if graders:
            spec = with_graders(spec, Plate(GRADER, graders), data.leaf[answers], prior)
        model, covariates = settings.model, labelled.covariates
        return cls(
            prior,
            tasks,
            choice,
            peers,
            grouping,
            tree,
            *depths,
            bases,
            spec,
            data,
            precedents,
            model,
            covariates,
        )

    def features(self, dataset: Dataset) -> Float[np.ndarray, "pair feature"]:
        """Return the bias and the columns of these rows, standardised as this model has them."""
        return _features(_with_peers(dataset, self.tasks, self.prior, self.peers), self.tasks, self.prior)

    def judge_flags(self, dataset: Dataset) -> RowFlags:
        """Flag the rows that lack their verdict, and those where the judge and the readers are far apart."""
        if dataset.judged is None:
            return RowFlags.none(len(dataset))
        is_disputed, names = np.zeros(len(dataset), bool), self.spec.features.labels
        for task, rows in dataset.by_task() if READERS in names else ():
            if pretrained := self.tasks[task.name].pretrained:
                readers = self.features(dataset[rows])[:, names.index(READERS)]
                is_disputed[rows] = judged.disagree(
                    readers, dataset[rows], not pretrained["noise"], self.prior
                )
        is_missing = ~dataset.has_verdict & ~dataset.is_blank
        return RowFlags.where(is_missing, Flag.NO_VERDICT) + RowFlags.where(is_disputed, Flag.JUDGE_DISAGREES)


def build_design(
    labelled: Dataset, settings: Settings, peers: Peers = NO_PEERS, prior_only: Sequence[Task] = ()
) -> Design:
    """Choose each task's likelihood, standardisation and pretrained prior, and build the model.

    Args:
        labelled: The rows to learn from.
        settings: They must be resolved, as by `Settings.resolved`.
        peers: The answers, labelled or not, that each answer is compared with.
        prior_only: The tasks of the model, if there are no rows.
    """
    prior, tasks = settings.prior_value, labelled.tasks or sorted(prior_only, key=lambda task: task.name)
    grouping = Grouping.of(labelled.groups, labelled.levels, by_question=prior.question_level)
    _check_levels(
        grouping.names, RESERVED + (RESERVED_WITH_GRADERS if grader_names(labelled.graded()) else ())
    )
    choice = choose_likelihood(labelled, settings)
    with_peers = _with_peers(labelled, [task.name for task in tasks], prior, peers)
    design = Design.of(labelled, settings, peers, choice, _task_designs(with_peers, tasks, settings, choice))
    if prior.uniform:
        check_proper(design.spec, design.data)
    return design


def choose_likelihood(labelled: Dataset, settings: Settings) -> Choice:
    """Choose the likelihood of the graded rows. Under the paper's prior, `auto` is the paper's choice."""
    graded, name, step = labelled.graded(), settings.likelihood, settings.step
    if name == AUTO and settings.prior_value.uniform:
        return Choice(Gaussian.name, step)
    if len(labelled) and not len(graded):
        return Choice(Gaussian.name if name == AUTO else name, step or 1.0)
    return choose(Labels.of(graded.label, graded.max_points, settings.stated_range or UNIT), name, step)


def _spec(
    tree: Tree,
    columns: Sequence[str],
    likelihoods: tuple[Likelihood, ...],
    owners: Sequence[TaskDesign],
    prior: Prior,
    data: ModelData,
    task_depth: int,
    domain_depth: int,
    is_multitask: bool,
    has_judge: bool,
) -> ModelSpec:
    """Give the tree its priors. `owners` holds, for each leaf, the task whose prior it takes."""
    shape = tree, ["bias", *columns], likelihoods, np.array([owner.likelihood.unit_scale for owner in owners])
    if prior.uniform:
        max_scale = prior.max_scale or (PAPER_MULTITASK_MAX_SCALE if is_multitask else PAPER_MAX_SCALE)
        return uniform_spec(*shape, max_scale=max_scale, max_noise=prior.max_noise, noise_depth=task_depth)
    by_node = dict(zip(tree.ancestors(len(tree.levels) - 1, task_depth), owners, strict=True))
    task_priors = [
        task_prior(
            prior,
            columns,
            by_node[node].pretrained,
            unit_scale=by_node[node].likelihood.unit_scale,
            has_children=task_depth < len(tree.levels) - 1,
            has_labels=len(data.label) > 0,
            pass_fail=isinstance(by_node[node].likelihood, Bernoulli),
            has_judge=has_judge,
        )
        for node in sorted(by_node)
    ]
    return log_normal_spec(
        *shape,
        prior,
        task_priors,
        task_depth=task_depth,
        noise_depth=domain_depth,
        text_effect=data.basis is not None,
    )


def _unnamed(like: Dataset, tasks: Iterable[str]) -> pl.DataFrame:
    """Return a placeholder group for each task, with names that match no real row."""
    names = {name: "" if name == QUESTION_ID else "(none)" for name in like.groups.columns}
    return pl.DataFrame([names | {"task": task} for task in tasks])


def _task_designs(
    labelled: Dataset, tasks: Sequence[Task], settings: Settings, choice: Choice
) -> dict[str, TaskDesign]:
    # One weight vector for several tasks needs one meaning for each column.
    shared = settings.model == "global" and len(tasks) > 1
    designs = {}
    for task in tasks:
        likelihood = _likelihood(task, labelled, settings, choice)
        pretrained = settings.prior_value.pretrained.get(task.name)
        # Weights that were learned as logits, which have no noise, say nothing of the unit scale.
        if pretrained and (shared or bool(pretrained["noise"]) != likelihood.unit_scale):
            pretrained = None
        if pretrained and _is_pass_fail(labelled.label[labelled.rows_of(task)], settings, likelihood):
            pretrained = pretrained.get("pass_fail", pretrained)
        if pretrained and isinstance(likelihood, Censored | Ordinal):
            pretrained = pretrained.get("latent", pretrained)
        if pretrained:
            _check_columns(pretrained["columns"], labelled)
        if not settings.prior_value.standardize and not pretrained:
            standardizer = Standardizer.identity(labelled.columns.width)
        elif shared:
            standardizer = Standardizer.fit(labelled.columns)
        else:
            standardizer = Standardizer.fit(labelled.columns[labelled.rows_of(task)], pretrained)
        label_range, step = (UNIT, 1.0) if task.ranked else ((settings.stated_range or UNIT), choice.step)
        narrow = not task.ranked and are_narrow(label_range.to_unit(labelled.label[labelled.rows_of(task)]))
        extrapolation = (
            settings.prior_value.extrapolation if narrow and not settings.prior_value.uniform else 0.0
        )
        designs[task.name] = TaskDesign(
            likelihood, label_range, standardizer, pretrained, step, extrapolation
        )
    return designs


def _is_pass_fail(labels: np.ndarray, settings: Settings, likelihood: Likelihood) -> bool:
    """Return whether the grades are pass or fail.

    They are under the Bernoulli likelihood, and on a range of one point with no step or label inside it.
    """
    low, high, _ = settings.stated_range or UNIT
    one_point = high - low == 1 and (settings.step or 1) >= 1 and np.isin(labels, (low, high)).all()
    return isinstance(likelihood, Bernoulli) or bool(one_point)


def _check_columns(pretrained_on: Sequence[str], dataset: Dataset) -> None:
    if absent := set(pretrained_on) - {*dataset.columns.columns, *PEER_COLUMNS}:
        raise InputError(
            f"The prior was pretrained on other features, such as {min(absent)!r}. "
            "Use those features, or a prior from Prior.named."
        )


def _with_peers(dataset: Dataset, tasks: Iterable[str], prior: Prior, peers: Peers) -> Dataset:
    """Add the columns from each answer's peers, if one of the tasks has a prior that uses them."""
    for task in tasks:
        if (pretrained := prior.pretrained.get(task)) and "peers" in pretrained:
            _check_columns(pretrained["columns"], dataset)
            return among_peers(dataset, peers, pretrained, prior.peers_half_trust)
    return dataset


def _likelihood(task: Task, labelled: Dataset, settings: Settings, choice: Choice) -> Likelihood:
    """Return the likelihood of one task's labels.

    A graded task takes `choice`. A ranked task keeps its logistic likelihood, unless it is the only task and
    the user has named a likelihood other than `bernoulli`.
    """
    if task.ranked and (settings.likelihood in (AUTO, Bernoulli.name) or labelled.tasks != [task]):
        return LIKELIHOODS[task.likelihood]()
    return LIKELIHOODS[choice.name]()


def _added_columns(dataset: Dataset, tasks: Mapping[str, TaskDesign], prior: Prior) -> list[str]:
    """Return the names of the model's columns that are derived from a dataset's own."""
    added = judged.added_columns(dataset, (each.pretrained for each in tasks.values()), prior)
    return added + [STRICTNESS] * any(each.has_strictness for each in tasks.values())


def _features(dataset: Dataset, tasks: Mapping[str, TaskDesign], prior: Prior) -> np.ndarray:
    added = _added_columns(dataset, tasks, prior)
    matrix = np.ones((len(dataset), 1 + dataset.columns.width + len(added)))
    for task, rows in dataset.by_task():
        own, part = tasks[task.name], dataset[rows]
        standard = own.standardizer(part.columns)
        if own.pretrained and task.has_prompt:
            standard = imputed_features(standard, part, own.pretrained, prior)
        if own.pretrained:
            standard = judged.with_unread_imputed(standard, part, own.pretrained)
        derived = judged.columns_of(standard, part, own.pretrained) if added else {}
        if own.pretrained and own.has_strictness:
            known = standard[:, [part.columns.columns.index(name) for name in own.pretrained["columns"]]]
            derived[STRICTNESS] = strictness(known, own.pretrained)
        matrix[rows, 1:] = np.column_stack(
            [standard, *(derived.get(name, np.zeros(len(rows))) for name in added)]
        )
    return matrix


def _data(
    labelled: Dataset,
    leaf: np.ndarray,
    tasks: Mapping[str, TaskDesign],
    likelihoods: tuple[Likelihood, ...],
    prior: Prior,
) -> ModelData:
    """Convert the labelled rows to the model's arrays, with the labels on the unit scale."""
    family, label, step = np.zeros(len(labelled), int), np.zeros(len(labelled)), np.ones(len(labelled))
    for task, rows in labelled.by_task():
        own = tasks[task.name]
        family[rows] = likelihoods.index(own.likelihood)
        label[rows] = own.label_range.to_unit(labelled.label[rows])
        if isinstance(own.likelihood, Ordinal):
            step[rows] = own.steps(labelled.max_points[rows])
            label[rows] = grades.nearest(label[rows], step[rows])
    stepped = any(isinstance(each, Ordinal) for each in likelihoods)
    return ModelData(_features(labelled, tasks, prior), leaf, family, label, step=step if stepped else None)


def _with_answers(
    data: ModelData, labelled: Dataset, rows: np.ndarray, graders: tuple[str, ...]
) -> tuple[ModelData, np.ndarray]:
    """Add the grader's and the answer's number for these rows. Also return each answer's first row."""
    grader, answer = np.zeros((2, len(labelled)), int)
    grader[rows], answer[rows] = grader_numbers(labelled[rows], graders), answer_numbers(labelled[rows])
    return data._replace(grader=grader, answer=answer), rows[np.unique(answer[rows], return_index=True)[1]]


def _with_basis(
    data: ModelData, embedding: np.ndarray, answers: np.ndarray, leaves: int, prior: Prior
) -> tuple[ModelData, dict[int, Basis]]:
    """Return the data with the text effect's basis added, and each leaf's basis.

    `answers` holds the index of one row for each answer.
    """
    by_leaf = members(data.leaf, np.isin(np.arange(len(data.leaf)), answers), leaves)
    bases = {node: Basis.fit(embedding[rows], prior) for node, rows in enumerate(by_leaf) if len(rows)}
    matrix = np.zeros((len(data.leaf), max((len(basis.stretch) for basis in bases.values()), default=1)))
    for node, basis in bases.items():
        matrix[by_leaf[node], : len(basis.stretch)] = basis(embedding[by_leaf[node]])[0]
    return data._replace(basis=matrix if data.answer is None else matrix[answers[data.answer]]), bases


def _depth(tree: Tree, length: int) -> int:
    """Return the index of the level whose paths have this length, or 0 if the tree has only one level."""
    return tree.lengths.index(length) if len(tree.levels) > 1 else 0


def _check_levels(names: tuple[str, ...], reserved: tuple[str, ...]) -> None:
    if taken := [name for name in names if name in reserved]:
        raise InputError(
            f"A level cannot be called {taken[0]!r}, which the model uses itself. Rename that column."
        )
    if len(names) > MAX_LEVELS:
        raise InputError(
            f"The tree has {len(names)} levels, and the limit is {MAX_LEVELS}. Name fewer levels."
        )
