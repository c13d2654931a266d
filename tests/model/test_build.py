import numpy as np
from numpy.testing import assert_allclose

from tests.inference import cases
from tests.inference.cases import better_spec, paper_spec


def axes(spec):
    return {site: " ".join(plate.name for plate in plates) for site, plates in spec.sites.items()}


def test_the_papers_model_has_one_scale_per_level_and_noise_only_where_labels_are_graded():
    tree, _, graded = cases.grow(slice(3), ranked=10)
    spec = paper_spec(tree, cases.FEATURES, graded, max_scale=10.0, noise_depth=1)
    assert axes(spec) == {
        **{f"w_{level}": f"{level} feature" for level in tree.levels},
        **{f"scale_{level}": "global feature" for level in tree.levels},
        "noise": "graded_task",
    }
    assert [level.prior.high.tolist() for level in spec.levels] == [[[10, 10]]] * 3
    assert (spec.residual.groups.labels, spec.residual.noise.high.tolist()) == (("a", "b"), [100, 100])
    assert spec.residual.group[graded].tolist() == [0, 0, 0, 1, 1]


def test_each_root_of_a_forest_has_its_own_scales_and_noise():
    spec, _ = cases.design("forest")
    assert spec.levels[0].group.tolist() == spec.residual.group.tolist() == list(range(9))


def test_binary_labels_alone_need_no_noise():
    tree, _, graded = cases.grow(slice(3), ranked=0)
    assert paper_spec(tree, cases.FEATURES, ~graded, max_scale=10.0, noise_depth=1).residual is None


def test_the_levels_below_a_task_share_out_its_spread():
    tree, _, graded = cases.grow(slice(None), ranked=0)
    beliefs = [cases.belief(0), cases.belief(1)]
    spec = better_spec(tree, cases.FEATURES, graded, beliefs, task_depth=1, noise_depth=2, smooth=False)
    total = sum(np.exp(2 * level.prior.loc) for level in spec.levels[2:])
    assert_allclose(total, [np.exp(2 * belief.spread.loc) for belief in beliefs])
    assert "amplitude" not in spec.sites


def test_each_graded_domain_pools_with_its_own_task():
    tree, _, _ = cases.grow(slice(3), ranked=10)
    beliefs, graded = [cases.belief(task) for task in range(3)], np.arange(7) >= 4
    spec = better_spec(tree, cases.FEATURES, graded, beliefs, task_depth=1, noise_depth=2, smooth=True)
    residual = spec.residual
    assert (residual.pools.labels, residual.groups.labels) == (("b", "c"), ("b / b", "c / a", "c / b"))
    assert residual.noise.pool.tolist() == residual.amplitude.pool.tolist() == [0, 1, 1]
    assert residual.noise.typical.loc.tolist() == [belief.noise.loc for belief in beliefs[1:]]
