"""Whether this machine rounds as the recording one did, so that a seed must give the same draws."""

import hashlib
import json
import warnings

import jax
import jax.numpy as jnp
import numpy as np


def environment():
    """JAX's version, and a digest of every bit of a small computation that owes nothing to stsjax."""
    x = np.random.default_rng(0).random((24, 24))
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        compiled = jax.jit(lambda x: (jnp.exp(x) * jnp.log(x) + jnp.tanh(x)).sum(axis=1))(x)
    single = x.astype(np.float32)
    parts = [compiled, np.linalg.eigh(x @ x.T)[0], np.exp(x), single @ single[::-1]]
    digest = hashlib.sha256(b"".join(np.asarray(part).tobytes() for part in parts))
    return {"jax": jax.__version__, "canary": digest.hexdigest()[:16]}


def rounds_as(stamp):
    """Whether this is the environment that the file `stamp` records. If it is not, a warning says so."""
    here, there = environment(), json.loads(stamp.read_bytes())
    if here != there:
        warnings.warn(
            f"The release was recorded with {there}, and this is {here}. "
            "So sampled results are compared within Monte Carlo error, and not draw by draw.",
            stacklevel=1,
        )
    return here == there
