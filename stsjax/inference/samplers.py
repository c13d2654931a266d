"""The samplers' names and settings. This module imports no JAX, so that flags and help can read it."""

from dataclasses import dataclass
from typing import NamedTuple

from stsjax.errors import InputError, check_choice

MIN_DRAWS = 10  # R-hat and ESS split each chain in two, and need a few draws in each half


class Method(NamedTuple):
    """What a sampler is, and the length of each of its chains by default."""

    summary: str
    warmup: int
    draws: int
    discrete: bool = False  # whether it is for models with a discrete variable, and only for those


SAMPLERS = {
    "gibbs": Method("the fast kernel, with the weights integrated out", 200, 1000),
    "nuts": Method("NumPyro's No-U-Turn sampler", 1000, 1000),
    "metropolis": Method("the paper's sampler, at the paper's length", 25_000, 25_000),
    "mixed_hmc": Method("NumPyro's MixedHMC, for the robust model", 1000, 2000, discrete=True),
}


@dataclass(frozen=True)
class Sampler:
    """A sampler with its settings.

    Args:
        name: A key of `SAMPLERS`.
        chains: How many independent chains to run.
        warmup: The steps of each chain that tune it and are not kept. By default the sampler's own number.
        draws: The draws to keep of each chain. By default the sampler's own number.
    """

    name: str = "gibbs"
    chains: int = 4
    warmup: int | None = None
    draws: int | None = None

    def __post_init__(self) -> None:
        check_choice("sampler", self.name, SAMPLERS)
        warmup, draws = self.lengths
        if self.chains < 1 or warmup < 0 or draws < MIN_DRAWS:
            raise InputError(
                f"A sampler needs at least 1 chain, 0 warm-up steps and {MIN_DRAWS} draws. "
                "Raise those settings."
            )

    @property
    def lengths(self) -> tuple[int, int]:
        """The warm-up steps and the draws of each chain."""
        default = SAMPLERS[self.name]
        return (
            default.warmup if self.warmup is None else self.warmup,
            default.draws if self.draws is None else self.draws,
        )


def check_pairing(sampler: str, robust: bool) -> None:
    """Refuse a sampler that cannot run the model, and name those that can.

    Args:
        sampler: The sampler's name.
        robust: Whether the model is the robust one, which alone has a discrete variable.
    """
    check_choice("sampler", sampler, SAMPLERS)
    if SAMPLERS[sampler].discrete == robust:
        return
    *others, last = (repr(name) for name, method in SAMPLERS.items() if method.discrete == robust)
    able = f"{', '.join(others)} or {last}" if others else last
    if robust:
        raise InputError(
            f"The model 'robust' has a discrete variable, which the sampler {sampler!r} cannot draw. "
            f"Use the sampler {able}."
        )
    raise InputError(
        f"The sampler {sampler!r} needs a discrete variable, which only the model 'robust' has. "
        f"Use that model, or the sampler {able}."
    )
