"""Whether this machine rounds as the recording one did, so that a seed must give the same draws."""

import hashlib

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
