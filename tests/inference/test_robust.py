import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.infer.util import log_density

from stsjax.errors import InputError
from stsjax.inference.groups import to_tree
from stsjax.inference.samplers import Sampler
from stsjax.inference.sampling import SamplingJob, sample
from stsjax.inference.whitening import summarise, whitened
from stsjax.model.build import with_outliers
from stsjax.model.hierarchy import unnormalised
from stsjax.model.prior import Prior
from stsjax.model.spec import LogNormal, ModelData
from stsjax.model.task_prior import TaskPrior
from stsjax.model.tree import Tree
from tests.inference.cases import better_spec, paper_spec
from tests.inference.quadrature import graded_rows, integrate, posterior, scale_matches, share_matches

NAMES = ["overlap", "cosine", "bias"]


def one_reversed(prior):
    """Five domains of 40 pairs, of which the second has its labels upside down."""
    rng = np.random.default_rng(0)
    pair = np.arange(200)
    standard = np.column_stack([rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 200), np.ones(200)])
    label = np.vecdot(standard, rng.normal([0.12, 0.1, 0.5], 0.02, (5, 3))[pair // 40]) + rng.normal(
        0, 0.1, 200
    )
    label = np.where(pair // 40 == 1, 1 - label, label).clip(0, 1)
    if prior == "paper":
        tree = Tree.grow([(domain,) for domain in "abcde"], ["domain"])
        spec = paper_spec(tree, NAMES, np.ones(5, bool), max_scale=100.0, noise_depth=0)
        return spec, ModelData(standard * [0.2, 0.2, 0.5] + 0.5, pair // 40, np.zeros(200, int), label)
    tree = Tree.grow([(domain, question) for domain in "abcde" for question in "12"], ["domain", "question"])
    scale, spread = (LogNormal(np.full(3, np.log(typical)), np.full(3, 0.7)) for typical in (0.2, 0.03))
    anchor = np.column_stack([np.eye(3), [0.1, 0.1, 0.5]]) / 0.2
    belief = TaskPrior(scale, anchor, spread, LogNormal(np.log(0.1), 0.5), LogNormal(np.log(0.05), 0.5))
    spec = better_spec(tree, NAMES, np.ones(10, bool), [belief], task_depth=0, noise_depth=1, smooth=True)
    return spec, ModelData(standard, pair // 20, np.zeros(200, int), label, rng.normal(0, 0.5, (200, 4)))


@pytest.mark.slow
def test_probabilities_match_enumeration():
    rows = graded_rows([0.5, 0.5, -0.5])
    result, reference = posterior("mixed_hmc", rows), integrate(rows, robust=True)
    apart = result.draws["apart"]
    assert np.issubdtype(apart.dtype, np.integer)
    assert result.diagnostics.min_ess_bulk > 400
    assert all(share_matches(apart[..., node] == 1, reference.apart[node]) for node in range(3))
    assert np.diff(apart, axis=1).astype(bool).sum(axis=1).min() > 30
    groups = to_tree(result)
    assert list(groups["posterior"]["apart"]["domain"]) == ["a", "b", "c"]
    assert groups["sample_stats"]["diverging"].shape == apart.shape[:2]


@pytest.mark.slow
def test_identical_domains_get_the_right_small_scale():
    rows = graded_rows([0.5, 0.5, 0.5])
    assert scale_matches(posterior("mixed_hmc", rows), integrate(rows, robust=True))


@pytest.mark.slow
@pytest.mark.parametrize("prior", ["paper", "better"])
def test_a_domain_with_reversed_labels_stands_apart(prior):
    spec, rows = one_reversed(prior)
    [(_, result)] = sample(
        [SamplingJob(with_outliers(spec, 1, Prior()), rows, (0,))], Sampler("mixed_hmc", 2, 300, 700)
    )
    apart = result.draws["apart"].mean(axis=(0, 1))
    assert apart[1] > 0.8
    assert np.delete(apart, 1).max() < 0.2
    assert result.diagnostics.max_rhat < 1.05


@pytest.mark.slow
def test_whitening_is_a_change_of_variables_that_leaves_standard_normals():
    spec, rows = one_reversed("better")
    spec = with_outliers(spec, 1, Prior())
    summary, weights = summarise(spec, rows), [site for site in spec.sites if site.startswith("w_")]

    @jax.jit
    def densities(key):
        drawn = handlers.trace(handlers.seed(whitened, key)).get_trace(spec, rows, summary)
        values = {name: site["value"] for name, site in drawn.items()}
        white, unravel = ravel_pytree({f"{site}_white": values[f"{site}_white"] for site in weights})
        others = {name: values[name] for name in [*spec.sites, "smooth"] if name not in weights}

        def evaluate(white):
            density, sites = log_density(whitened, (spec, rows, summary), {}, others | unravel(white))
            return ravel_pytree([sites[site]["value"] for site in weights])[0], density

        (jacobian, slope), density = jax.jacfwd(evaluate)(white), evaluate(white)[1]
        original = log_density(unnormalised, (spec, rows), {}, values)[0]
        return density, original + jax.numpy.linalg.slogdet(jacobian)[1], slope, white

    with jax.enable_x64(True):
        density, expected, slope, white = jax.device_get(densities(jax.random.key(0)))
    assert density == pytest.approx(expected, abs=1e-8)
    np.testing.assert_allclose(slope, -white, atol=1e-8)


@pytest.mark.parametrize("sampler", ["gibbs", "nuts", "metropolis"])
def test_the_robust_model_asks_for_mixed_hmc(sampler):
    spec, rows = one_reversed("paper")
    with pytest.raises(InputError, match="Use the sampler 'mixed_hmc'"):
        list(sample([SamplingJob(with_outliers(spec, 1, Prior()), rows, (0,))], Sampler(sampler)))


def test_mixed_hmc_asks_for_the_robust_model():
    with pytest.raises(InputError, match="as the model 'robust' has"):
        list(sample([SamplingJob(*one_reversed("paper"), (0,))], Sampler("mixed_hmc")))


def test_only_a_level_below_the_roots_can_stand_apart():
    spec, _ = one_reversed("better")
    assert with_outliers(spec, 1, Prior()).sites["apart"] == (spec.levels[1].nodes,)
    for depth in (0, 3):
        with pytest.raises(ValueError, match="not below the roots"):
            with_outliers(spec, depth, Prior())
