"""This module sets up the samplers of `bench_samplers.py` on the paper's adaptive model.

Each takes the fits' arrays, compiles what it can, and returns a function that samples every fit. Imports
are local, so that a cold start pays only for its own.
"""

import inspect
import logging
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

Draws = dict[str, np.ndarray]
Run = Callable[[], list[Draws]]
SITES = ("w_global", "scale_global", "w_domain", "scale_domain", "noise")
CHAINS, STEPS, MAX_SCALE = 4, 1000, 100.0


class Data(NamedTuple):
    x: np.ndarray  # fit, domain, pair, feature
    y: np.ndarray  # fit, domain, pair

    @property
    def gram(self) -> np.ndarray:
        table = np.concatenate([self.x, self.y[..., None]], axis=-1)
        return table.swapaxes(-1, -2) @ table


def as_fits(data: Data) -> list[Any]:
    from stsjax.inference.sampling import SamplingJob
    from stsjax.model.build import uniform_spec
    from stsjax.model.likelihoods import Gaussian
    from stsjax.model.spec import ModelData
    from stsjax.model.tree import Tree

    _, domains, pairs, features = data.x.shape
    tree = Tree.grow([(f"{domain:04}",) for domain in range(domains)], ["domain"])
    names, graded = list(map(str, range(features))), np.ones(domains, bool)
    spec = uniform_spec(
        tree, names, (Gaussian(),), graded, max_scale=MAX_SCALE, max_noise=100.0, noise_depth=0
    )
    leaf = np.arange(domains).repeat(pairs)
    rows = [
        ModelData(x.reshape(-1, features), leaf, np.zeros_like(leaf), y.ravel())
        for x, y in zip(*data, strict=True)
    ]
    return [SamplingJob(spec, own, (number,)) for number, own in enumerate(rows)]


def gibbs(data: Data) -> Run:
    """Set up the Gibbs sampler as `sample` runs it by default, but without the diagnostics."""
    import jax

    from stsjax.inference.gibbs import batch, problem
    from stsjax.inference.samplers import Sampler

    fits, device, (warmup, draws) = as_fits(data), jax.devices("cpu")[0], Sampler().lengths

    def run() -> list[Draws]:
        layouts, stats = zip(*(problem.reduce(fit.spec, fit.data) for fit in fits), strict=True)
        keys = [fit.keys(CHAINS) for fit in fits]
        width = batch.best_width(layouts[0], stats[0], len(fits), CHAINS, draws, device)
        options = {"schedule": batch.Schedule(warmup, draws), "device": device, "width": width}
        chunks = [slice(at, at + width) for at in range(0, len(fits), width)]
        runs = [batch.run(layouts[0], stats[own], keys[own], **options) for own in chunks]
        return [runs[n // width].of_fit(n % width, CHAINS).sites(fits[0].spec) for n in range(len(fits))]

    return run


def numpyro_nuts(data: Data, *, sufficient: bool, centred: bool, dense: bool, batched: bool = False) -> Run:
    """Set up NumPyro's NUTS with warm-up and sampling in one compiled function, for one chain or all."""
    import jax
    import jax.numpy as jnp
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import NUTS
    from numpyro.infer.reparam import LocScaleReparam

    jax.config.update("jax_enable_x64", True)
    _, domains, pairs, features = data.x.shape

    def model(x: Any, y: Any, gram: Any) -> None:
        with numpyro.plate("feature", features):
            scale_global = numpyro.sample("scale_global", dist.Uniform(0.0, MAX_SCALE))
            scale_domain = numpyro.sample("scale_domain", dist.Uniform(0.0, MAX_SCALE))
            w_global = numpyro.sample("w_global", dist.Normal(0.0, scale_global))
            with numpyro.plate("domain", domains):
                w = numpyro.sample("w_domain", dist.Normal(w_global, scale_domain))
        noise = numpyro.sample("noise", dist.Uniform(0.0, MAX_SCALE))
        if sufficient:
            miss = jnp.column_stack([-w, jnp.ones(domains)])
            squares = jnp.sum(miss[:, :, None] * gram * miss[:, None])
            numpyro.factor("score", -0.5 * squares / noise**2 - domains * pairs * jnp.log(noise))
        else:
            numpyro.sample("score", dist.Normal(jnp.sum(x * w[:, None], axis=-1), noise), obs=y)

    config = {} if centred else {"w_domain": LocScaleReparam(0)}

    def chain(key: Any, *arrays: Any) -> Draws:
        kernel = NUTS(numpyro.handlers.reparam(model, config), dense_mass=dense)

        def step(state: Any, _: None) -> tuple[Any, Any]:
            state = kernel.sample(state, arrays, {})
            return state, state.z

        z = jax.lax.scan(step, kernel.init(key, STEPS, None, arrays, {}), length=2 * STEPS)[1]
        draws = jax.vmap(kernel.postprocess_fn(arrays, {}))(jax.tree.map(lambda part: part[STEPS:], z))
        return {name: draws[name] for name in SITES}

    keys = jax.random.split(jax.random.key(0), len(data.x) * CHAINS)
    lanes = [keys, *(np.repeat(part, CHAINS, axis=0) for part in (data.x, data.y, data.gram))]
    every = jax.vmap(chain) if batched else lambda *parts: jax.lax.map(lambda one: chain(*one), parts)
    compiled = jax.jit(every).lower(*lanes).compile()

    def run() -> list[Draws]:
        draws = jax.device_get(compiled(*lanes))
        return [{name: draws[name][at : at + CHAINS] for name in SITES} for at in range(0, len(keys), CHAINS)]

    return run


def nutpie_nuts(data: Data, *, centred: bool, low_rank: bool) -> Run:
    """Set up nutpie on sufficient statistics, compiled once for all fits, with its own shorter warm-up."""
    import nutpie

    compiled = nutpie.compile_pymc_model(_pymc_model(data, sufficient=True, centred=centred))
    options: dict[str, object] = {
        "chains": CHAINS,
        "draws": STEPS,
        "cores": 1,
        "seed": 0,
        "progress_bar": False,
        "save_warmup": False,
    }
    if "adaptation" in inspect.signature(nutpie.sample).parameters:
        options["adaptation"] = "low_rank" if low_rank else "diag"
    else:  # the newest nutpie for Python 3.11
        options["low_rank_modified_mass_matrix"] = low_rank
    return lambda: [_sites(nutpie.sample(compiled.with_data(gram=gram), **options)) for gram in data.gram]


def pymc_metropolis(data: Data) -> Run:
    """Set up the paper's sampler for the first fit only: one chain of 50,000 draws, half burn-in."""
    import pymc

    logging.getLogger("pymc").setLevel(logging.ERROR)
    with (model := _pymc_model(data, sufficient=False, centred=True)):
        steps = [pymc.Metropolis([variable]) for variable in model.free_RVs]
    options = {"chains": 1, "random_seed": 0, "progressbar": False, "compute_convergence_checks": False}
    return lambda: [_sites(pymc.sample(25_000, tune=25_000, step=steps, model=model, **options))]


def _pymc_model(data: Data, *, sufficient: bool, centred: bool) -> Any:
    import pymc
    import pytensor.tensor as pt

    _, domains, pairs, features = data.x.shape
    with pymc.Model() as model:
        scale_global = pymc.Uniform("scale_global", 0, MAX_SCALE, shape=features)
        scale_domain = pymc.Uniform("scale_domain", 0, MAX_SCALE, shape=features)
        w_global = pymc.Normal("w_global", 0, scale_global, shape=features)
        if centred:
            w = pymc.Normal("w_domain", w_global, scale_domain, shape=(domains, features))
        else:
            w = pymc.Deterministic(
                "w_domain", w_global + scale_domain * pymc.Normal("z", shape=(domains, features))
            )
        noise = pymc.Uniform("noise", 0, MAX_SCALE)
        if sufficient:
            gram = pymc.Data("gram", data.gram[0], shape=data.gram[0].shape)
            miss = pt.concatenate([-w, pt.ones((domains, 1))], axis=1)
            squares = (miss[:, :, None] * gram * miss[:, None]).sum()
            pymc.Potential("score", -0.5 * squares / noise**2 - domains * pairs * pt.log(noise))
        else:
            pymc.Normal("score", (data.x[0] * w[:, None]).sum(axis=-1), noise, observed=data.y[0])
    return model


def _sites(trace: Any) -> Draws:
    return {name: trace.posterior[name].to_numpy() for name in SITES}


nuts = partial(numpyro_nuts, sufficient=False, centred=False)
sufficient = partial(numpyro_nuts, sufficient=True)
# Each sampler's variants. Centred with a diagonal mass matrix is left out: it sticks in the funnel.
CONTENDERS: dict[str, dict[str, Callable[..., Run]]] = {
    "gibbs": {"collapsed": gibbs},
    "nuts": {"non-centred": partial(nuts, dense=False), "non-centred, dense": partial(nuts, dense=True)},
    "nuts_sufficient": {
        "non-centred": partial(sufficient, centred=False, dense=False),
        "non-centred, dense": partial(sufficient, centred=False, dense=True),
        "centred, dense": partial(sufficient, centred=True, dense=True),
    },
    "nutpie": {
        "non-centred": partial(nutpie_nuts, centred=False, low_rank=False),
        "non-centred, low rank": partial(nutpie_nuts, centred=False, low_rank=True),
        "centred, low rank": partial(nutpie_nuts, centred=True, low_rank=True),
    },
    "pymc_metropolis": {"centred": pymc_metropolis},
}
