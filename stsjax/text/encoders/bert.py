"""This module implements the BERT forward pass in JAX, with several texts packed into each row of a batch."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": lambda x: 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5)),
    "gelu_new": partial(jax.nn.gelu, approximate=True),
    "relu": jax.nn.relu,
}


class Dense(NamedTuple):
    weight: Float[Array, "inputs outputs"]
    bias: Float[Array, " outputs"]

    def __call__(self, x: Float[Array, "token inputs"]) -> Float[Array, "token outputs"]:
        return jnp.matmul(x, self.weight, precision="highest") + self.bias


class Norm(NamedTuple):
    scale: Float[Array, " hidden"]
    bias: Float[Array, " hidden"]
    epsilon: Float[Array, ""]

    def __call__(self, x: Float[Array, "token hidden"]) -> Float[Array, "token hidden"]:
        centred = x - x.mean(axis=-1, keepdims=True)
        variance = jnp.square(centred).mean(axis=-1, keepdims=True)
        return centred * jax.lax.rsqrt(variance + self.epsilon) * self.scale + self.bias


class Layer(NamedTuple):
    query: Dense
    key: Dense
    value: Dense
    merge: Dense
    attention_norm: Norm
    expand: Dense
    contract: Dense
    output_norm: Norm


class Embeddings(NamedTuple):
    words: Float[Array, "word hidden"]
    types: Float[Array, "type hidden"]
    positions: Float[Array, "position hidden"]
    norm: Norm


@jax.jit
def embed(tables: Embeddings, rows: Int[Array, "3 token"]) -> Float[Array, "token hidden"]:
    """Return the sum of each token's word, token type and position embeddings, after layer normalisation.

    `rows` holds those three indices. If the model has only one token type, every type index maps to it.
    """
    word, kind, position = rows
    return tables.norm(
        tables.words[word] + tables.types.take(kind, axis=0, mode="clip") + tables.positions[position]
    )


def _transform(
    layer: Layer,
    x: Float[Array, "token hidden"],
    owner: Int[Array, "row slot"],
    wanted: Int[Array, "row query"] | None = None,
    *,
    heads: int,
    activation: str,
) -> Float[Array, "result hidden"]:
    """Apply one transformer layer.

    `owner` gives the sequence that occupies each slot, and a token attends only to its own sequence. If
    `wanted` is given, outputs are computed only for those slots of each row, which saves most of the work.

    All layers share this one compiled function, because `lax.scan` over the layers would copy their weights
    in every call.
    """
    rows, hidden = len(owner), x.shape[-1]
    shape = (rows, -1, heads, hidden // heads)
    key, value, query_owner = layer.key(x).reshape(shape), layer.value(x).reshape(shape), owner
    if wanted is not None:
        x = jnp.take_along_axis(x.reshape(rows, -1, hidden), wanted[..., None], axis=1).reshape(-1, hidden)
        query_owner = jnp.take_along_axis(owner, wanted, axis=1)
    query = layer.query(x).reshape(shape)
    logits = jnp.einsum("rqhd,rkhd->rhqk", query, key, precision="highest") * query.shape[-1] ** -0.5
    attention = jax.nn.softmax(
        jnp.where(query_owner[:, None, :, None] == owner[:, None, None, :], logits, -1e30)
    )
    context = jnp.einsum("rhqk,rkhd->rqhd", attention, value, precision="highest")
    x = layer.attention_norm(x + layer.merge(context.reshape(x.shape)))
    return layer.output_norm(x + layer.contract(ACTIVATIONS[activation](layer.expand(x))))


transform = jax.jit(_transform, static_argnames=("heads", "activation"))
# For a few tokens on a CPU, XLA's own matrix products are faster than those of YNNPACK, its default.
transform_few = jax.jit(
    _transform,
    static_argnames=("heads", "activation"),
    compiler_options={"xla_cpu_experimental_ynn_fusion_type": ""},
)
