"""One step of Hamiltonian Monte Carlo, in every lane."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

Position = dict[str, Float[Array, "... lane"]]


def step(
    log_density: Callable[[Position], Float[Array, " lane"]],
    position: Position,
    momenta: Position,
    sizes: Position,
    leapfrogs: int,
    u: Float[Array, " lane"],
) -> tuple[Position, Float[Array, " lane"]]:
    """The new position, and the logarithm of the acceptance ratio. A ratio that is NaN is refused.

    Args:
        log_density: Of the target.
        position: Where the trajectory starts.
        momenta: Standard normals.
        sizes: Each variable's step size.
        leapfrogs: In the trajectory.
        u: The uniform that decides acceptance.
    """

    def energy(position: Position, momenta: Position) -> Float[Array, " lane"]:
        return 0.5 * sum(
            jnp.sum(part**2, axis=tuple(range(part.ndim - 1))) for part in momenta.values()
        ) - log_density(position)

    def leapfrog(_: int, state: tuple[Position, Position]) -> tuple[Position, Position]:
        position, momenta = state
        position = jax.tree.map(lambda x, p, h: x + h * p / 2, position, momenta, sizes)
        force = jax.grad(lambda at: log_density(at).sum())(position)
        momenta = jax.tree.map(lambda p, f, h: p + h * f, momenta, force, sizes)
        return jax.tree.map(lambda x, p, h: x + h * p / 2, position, momenta, sizes), momenta

    end = lax.fori_loop(0, leapfrogs, leapfrog, (position, momenta))
    gain = energy(position, momenta) - energy(*end)
    return jax.tree.map(lambda new, old: jnp.where(jnp.log(u) < gain, new, old), end[0], position), gain
