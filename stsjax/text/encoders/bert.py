"""The BERT forward pass in JAX, over rows that each hold several texts."""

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
    """`rows` has each token's word, type and position. A model with one type takes any for that one."""
    word, kind, position = rows
    return tables.norm(
        tables.words[word] + tables.types.take(kind, axis=0, mode="clip") + tables.positions[position]
    )


@partial(jax.jit, static_argnames=("heads", "activation"))
def transform(
    layer: Layer,
    x: Float[Array, "token hidden"],
    owner: Int[Array, "row slot"],
    wanted: Int[Array, "row query"] | None = None,
    *,
    heads: int,
    activation: str,
) -> Float[Array, "result hidden"]:
    """Apply one layer. A token attends only to the slots of its row that have the same owner.

    All layers share this one compiled function. A scan over them would copy their weights in every call.
    With `wanted`, only those slots of each row get a result, which saves most of the work.
    """
    rows, hidden = len(owner), x.shape[-1]
    shape = (rows, -1, heads, hidden // heads)
    key, value, asker = layer.key(x).reshape(shape), layer.value(x).reshape(shape), owner
    if wanted is not None:
        x = jnp.take_along_axis(x.reshape(rows, -1, hidden), wanted[..., None], axis=1).reshape(-1, hidden)
        asker = jnp.take_along_axis(owner, wanted, axis=1)
    query = layer.query(x).reshape(shape)
    logits = jnp.einsum("rqhd,rkhd->rhqk", query, key, precision="highest") * query.shape[-1] ** -0.5
    attention = jax.nn.softmax(jnp.where(asker[:, None, :, None] == owner[:, None, None, :], logits, -1e30))
    context = jnp.einsum("rhqk,rkhd->rqhd", attention, value, precision="highest")
    x = layer.attention_norm(x + layer.merge(context.reshape(x.shape)))
    return layer.output_norm(x + layer.contract(ACTIVATIONS[activation](layer.expand(x))))
