"""One step of Hamiltonian Monte Carlo, taken in all lanes at once."""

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
    """Simulate a trajectory, and return the new position and the acceptance probability.

    A trajectory that ends with an energy of NaN is rejected.

    Args:
        log_density: The log density of the target distribution.
        position: The point at which the trajectory starts.
        momenta: Standard normal draws, with the same shapes as the position.
        sizes: The step size of each variable.
        leapfrogs: The number of leapfrog steps in the trajectory.
        u: The uniform draw that decides acceptance.
    """

    def energy(position: Position, momenta: Position) -> Float[Array, " lane"]:
        squares = sum(jnp.sum(part**2, axis=tuple(range(part.ndim - 1))) for part in momenta.values())
        return 0.5 * squares - log_density(position)

    def leapfrog(_: int, state: tuple[Position, Position]) -> tuple[Position, Position]:
        position, momenta = state
        position = jax.tree.map(lambda x, p, h: x + h * p / 2, position, momenta, sizes)
        force = jax.grad(lambda at: log_density(at).sum())(position)
        momenta = jax.tree.map(lambda p, f, h: p + h * f, momenta, force, sizes)
        return jax.tree.map(lambda x, p, h: x + h * p / 2, position, momenta, sizes), momenta

    end = lax.fori_loop(0, leapfrogs, leapfrog, (position, momenta))
    log_ratio = energy(position, momenta) - energy(*end)
    position = jax.tree.map(lambda new, old: jnp.where(jnp.log(u) < log_ratio, new, old), end[0], position)
    return position, jnp.exp(jnp.minimum(jnp.nan_to_num(log_ratio, nan=-jnp.inf), 0.0))
