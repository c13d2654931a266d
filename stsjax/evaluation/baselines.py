"""This module holds the baselines: the usual ways to learn from a few labels in each of several domains.

Each gets the same rows and features, and chooses its penalty by cross-validation on its training rows.
This module needs scikit-learn, from the extra `sklearn`, so it is imported only on demand.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import OneHotEncoder

from stsjax.fitting.dataset import QUESTION, Dataset
from stsjax.fitting.standardizer import Standardizer
from stsjax.scoring.shipped import trusted_column

PENALTIES = np.logspace(-2, 4, 19)
HEAD_STRENGTHS, HEAD_FOLDS = (0.3, 1, 3, 10, 30), 3  # scikit-learn's C, and the folds that choose it

Baseline = Callable[[Dataset, Dataset], np.ndarray]  # from training and test rows to predictions


def cosine(train: Dataset, test: Dataset) -> np.ndarray:
    """Predict by linear regression on the sentence cosine, with an intercept for each domain."""
    x, x_test = (
        np.column_stack([part.columns["cosine"].fill_nan(0), domains])
        for part, domains in zip((train, test), _domains(train, test), strict=True)
    )
    return LinearRegression().fit(x, train.label).predict(x_test)


def ranker_alone(train: Dataset, test: Dataset) -> np.ndarray:
    """Return the reranker's score, or else the cosine, mapped from [-1, 1] to [0, 1]. No label is read."""
    return (1 + test.columns[trusted_column(test.columns.columns)].to_numpy()) / 2


def pooled_ridge(train: Dataset, test: Dataset) -> np.ndarray:
    x, x_test = _standardised(train, test)
    return RidgeCV(PENALTIES).fit(x, train.label).predict(x_test)


def domain_ridge(train: Dataset, test: Dataset) -> np.ndarray:
    x, x_test = _standardised(train, test)
    return _by_domain(train, test, x, x_test)


def embedding_ridge(train: Dataset, test: Dataset) -> np.ndarray:
    """Predict by a ridge regression for each domain on the answer's embedding, or in STS the pair's."""
    x, x_test = (np.asarray(part.embedding, float) for part in (train, test))
    return _by_domain(train, test, x, x_test)


def augmentation(train: Dataset, test: Dataset) -> np.ndarray:
    """Predict by ridge regression on shared and per-domain copies of the features (Daumé III 2007)."""
    x, x_test = (
        np.hstack([shared, domains, *(shared * own[:, None] for own in domains.T)])
        for shared, domains in zip(_standardised(train, test), _domains(train, test), strict=True)
    )
    return RidgeCV(PENALTIES).fit(x, train.label).predict(x_test)


def stacking(train: Dataset, test: Dataset) -> np.ndarray:
    """Predict each domain by a ridge on the predictions of every domain's ridge (Gella et al. 2013).

    A first-level model predicts its own training rows by leave-one-out.
    """
    x, x_test = _standardised(train, test)
    first, first_test = [], []
    for own in _domains(train, test)[0].T.astype(bool):
        own = own if own.sum() > 1 else np.ones_like(own)
        ridge = RidgeCV(PENALTIES, scoring="neg_mean_squared_error", store_cv_results=True)
        predicted = ridge.fit(x[own], train.label[own]).predict(x)
        predicted[own] = ridge.cv_results_[:, np.argmax(ridge.alpha_ == PENALTIES)]
        first.append(predicted)
        first_test.append(ridge.predict(x_test))
    return _by_domain(train, test, np.transpose(first), np.transpose(first_test))


def domain_mean(train: Dataset, test: Dataset) -> np.ndarray:
    """Predict the mean label of the row's domain, or of all rows if that domain has no label."""
    own, own_test = _domains(train, test)
    mean = train.label.mean()
    return mean + own_test @ ((train.label - mean) @ own / own.sum(axis=0))


def logistic_head(train: Dataset, test: Dataset) -> np.ndarray:
    """Predict binary labels by logistic regression on shared and per-domain copies of the embedding."""
    x, x_test = (
        _with_own_copy(np.column_stack([np.ones(len(part)), np.asarray(part.embedding)]), domains)
        for part, domains in zip((train, test), _domains(train, test), strict=True)
    )
    search = GridSearchCV(
        LogisticRegression(solver="liblinear", dual=True, max_iter=10_000, random_state=0),
        {"C": HEAD_STRENGTHS},
        scoring="neg_brier_score",
        cv=KFold(HEAD_FOLDS, shuffle=True, random_state=0),
    )
    return search.fit(x, train.label).predict_proba(x_test)[:, 1]


def by_question(baseline: Baseline) -> Baseline:
    """Return a baseline that treats each question as a domain of its own."""

    def regrouped(rows: Dataset) -> Dataset:
        return replace(rows, groups=rows.groups.with_columns(domain=QUESTION))

    return lambda train, test: baseline(regrouped(train), regrouped(test))


BASELINES: dict[str, Baseline] = {
    baseline.__name__: baseline
    for baseline in (cosine, pooled_ridge, domain_ridge, augmentation, stacking, embedding_ridge)
}


def applicable(dataset: Dataset) -> dict[str, Baseline]:
    """Return the baselines for which a dataset has the inputs."""
    has_inputs = {
        "cosine": "cosine" in dataset.columns.columns,
        "embedding_ridge": dataset.embedding is not None,
    }
    every: dict[str, Baseline] = {"domain_mean": domain_mean, **BASELINES}
    return {name: baseline for name, baseline in every.items() if has_inputs.get(name, True)}


def _with_own_copy(x: np.ndarray, domains: np.ndarray) -> sparse.csr_matrix:
    """Return the columns, followed by a copy for each domain that is zero outside that domain."""
    shared = sparse.csr_matrix(x)
    return sparse.hstack([shared, *(sparse.diags(own) @ shared for own in domains.T)], format="csr")


def _by_domain(train: Dataset, test: Dataset, x: np.ndarray, x_test: np.ndarray) -> np.ndarray:
    """Fit a ridge for each domain. A domain with fewer than two labels gets the ridge of all domains."""
    predictions = np.full(len(test), np.nan)
    for own, own_test in zip(*(part.T.astype(bool) for part in _domains(train, test)), strict=True):
        if own.sum() > 1 and own_test.any():
            predictions[own_test] = RidgeCV(PENALTIES).fit(x[own], train.label[own]).predict(x_test[own_test])
    if (left := np.isnan(predictions)).any():
        predictions[left] = RidgeCV(PENALTIES).fit(x, train.label).predict(x_test[left])
    return predictions


def _standardised(train: Dataset, test: Dataset) -> list[np.ndarray]:
    standardizer = Standardizer.fit(train.columns)
    return [standardizer(part.columns) for part in (train, test)]


def _domains(train: Dataset, test: Dataset) -> list[np.ndarray]:
    encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    encoder.fit(train.groups.select("domain").to_numpy())
    return [encoder.transform(part.groups.select("domain").to_numpy()) for part in (train, test)]
