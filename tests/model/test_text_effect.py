import numpy as np
import pytest
from numpy.testing import assert_allclose

from stsjax.model.prior import Prior
from stsjax.model.text_effect import Basis, kernel
from tests.inference.cases import unit_vectors

BANDS, MAX_RANK = Prior.text_bands, Prior.text_rank


def exact(a, b):
    return np.exp(2 * (a @ b.T - 1))


def distinct_eigenvalues(columns):
    return 1 + np.sum(np.diff(np.log(np.linalg.eigvalsh(columns.T @ columns))) > 1e-7)


def test_the_kernel_follows_the_cosine():
    a, b = unit_vectors(5), unit_vectors(4, seed=1)
    assert_allclose(kernel(a, b, 2.0), exact(a, b))


def test_a_few_rows_get_the_exact_kernel():
    known, new = unit_vectors(BANDS), unit_vectors(10, seed=1)
    basis = Basis.fit(known, Prior())
    (own, own_missed), (other, missed) = basis(known), basis(new)
    assert_allclose(own @ own.T, exact(known, known))
    assert_allclose(other @ own.T, exact(new, known))
    assert_allclose(own_missed, 0, atol=1e-12)
    assert_allclose(np.sum(other**2, axis=1) + missed, 1)


@pytest.mark.parametrize("count", [40, MAX_RANK, 3 * MAX_RANK])
def test_many_rows_get_few_eigenvalues_a_capped_rank_and_nearly_the_kernel(count):
    embedding = unit_vectors(count, dim=12)
    basis = Basis.fit(embedding, Prior())
    columns, target = basis(embedding)[0], exact(embedding, embedding)
    assert columns.shape == (count, min(count, MAX_RANK))
    assert distinct_eigenvalues(columns) <= BANDS
    assert np.linalg.norm(columns @ columns.T - target) < 0.15 * np.linalg.norm(target)
    assert np.sum((columns / basis.stretch) ** 2) / count == pytest.approx(basis.reach)


def test_duplicates_add_no_column():
    embedding = unit_vectors(3)[[0, 1, 0, 2, 0, 1]]
    columns, _ = Basis.fit(embedding, Prior())(embedding)
    assert columns.shape == (6, 3)
    assert_allclose(columns @ columns.T, exact(embedding, embedding))


@pytest.mark.parametrize("count", [1, 2 * MAX_RANK])
def test_identical_texts_share_one_column(count):
    embedding = unit_vectors(1).repeat(count, axis=0)
    assert_allclose(np.abs(Basis.fit(embedding, Prior())(embedding)[0]), np.ones((count, 1)))


def test_zero_vectors_are_alike_and_equally_far_from_all_others():
    embedding = np.vstack([np.zeros((2, 3)), unit_vectors(3)])
    columns, _ = Basis.fit(embedding, Prior())(embedding)
    assert_allclose(columns @ columns[0], [1, 1, *[np.exp(-1)] * 3])
