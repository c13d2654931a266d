"""The samplers' names and settings. This module avoids JAX, so that the command line starts quickly."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from stsjax.errors import Incompatible, InputError, check_choice
from stsjax.model import CUSTOM

MIN_DRAWS = 10  # R-hat and ESS split each chain in two, and need a few draws in each half.
MAX_TREE_DEPTH = 30  # NumPyro counts the steps of a tree in 32 bits.
TUNING = ("target_accept", "max_tree_depth")  # Only some samplers have these settings.
AUTO = "auto"
TREE_ONLY = ("ep", "gibbs")  # These samplers never call a model function, and know only the built-in models.
Kernel = Callable[..., Any]  # This takes the model function, and returns a NumPyro `MCMCKernel`.
ChainResult = tuple[dict[str, Any], dict[str, Any]]  # This holds one chain's draws, and its statistics.


class Method(NamedTuple):
    """A sampler's description and its default settings. A setting that the sampler lacks is None."""

    summary: str
    warmup: int
    draws: int
    discrete: bool = False  # If this is true, the sampler takes only models with a discrete variable.
    target_accept: float | None = None
    max_tree_depth: int | None = None


# A hierarchical model needs small Hamiltonian steps, and therefore a high acceptance rate. For a random walk
# in one dimension, the optimal rate is 0.44.
SAMPLERS = {
    AUTO: Method("the one that suits the model", 200, 1000),
    "ep": Method("expectation propagation, which is approximate and compiles nothing", 0, 1000),
    "gibbs": Method("Gibbs sampling with the weights integrated out", 200, 1000),
    "nuts": Method("NumPyro's No-U-Turn sampler", 1000, 1000, target_accept=0.95, max_tree_depth=10),
    "metropolis": Method("the paper's sampler, at the paper's length", 25_000, 25_000, target_accept=0.44),
    "mixed_hmc": Method("NumPyro's MixedHMC, for discrete variables", 1000, 2000, True, target_accept=0.95),
}
OWN_KERNEL = Method("the user's own NumPyro kernel", 1000, 1000)


@dataclass(frozen=True)
class Sampler:
    """A sampler together with its settings. A setting of None takes the sampler's default.

    Args:
        name: A key of `SAMPLERS`, or the name that `name_of` gives to a user's kernel.
        chains: The number of independent chains.
        warmup: The number of steps that tune each chain and are then discarded.
        draws: The number of draws to keep from each chain.
        target_accept: The acceptance rate that warm-up aims for.
        max_tree_depth: NUTS takes fewer than 2**max_tree_depth steps for one draw.
        kernel: The user's kernel. A model file stores only its name, so it is None in a loaded model.
    """

    name: str = "gibbs"
    chains: int = 4
    warmup: int | None = None
    draws: int | None = None
    target_accept: float | None = None
    max_tree_depth: int | None = None
    kernel: Kernel | None = None

    def __post_init__(self) -> None:
        if self.name == CUSTOM:
            raise InputError("Pass the kernel itself, as in sampler=numpyro.infer.NUTS.")
        if not self.is_custom:
            check_choice("sampler", self.name, SAMPLERS)
        warmup, draws = self.lengths
        if self.chains < 1 or warmup < 0 or draws < MIN_DRAWS:
            raise InputError(
                f"A sampler needs at least 1 chain, 0 warm-up steps and {MIN_DRAWS} draws. "
                "Raise those settings."
            )
        if self.name != AUTO:  # Whether `auto` takes these settings depends on the model.
            self.check_tuning()
        share, depth = self.target_accept, self.max_tree_depth
        if share is not None and not 0 < share < 1:
            raise InputError(f"target_accept must be between 0 and 1, such as 0.99, and not {share!r}.")
        if depth is not None and not 1 <= depth <= MAX_TREE_DEPTH:
            raise InputError(f"max_tree_depth must be from 1 to {MAX_TREE_DEPTH}, and not {depth!r}.")

    @property
    def is_custom(self) -> bool:
        return self.name.startswith(f"{CUSTOM}:")

    @property
    def method(self) -> Method:
        """The sampler's default settings, overridden by those that were given."""
        given = {name: getattr(self, name) for name in ("warmup", "draws", *TUNING)}
        return self._usual._replace(**{name: value for name, value in given.items() if value is not None})

    @property
    def lengths(self) -> tuple[int, int]:
        """The number of warm-up steps and the number of draws in each chain."""
        return self.method.warmup, self.method.draws

    @property
    def _usual(self) -> Method:
        return OWN_KERNEL if self.is_custom else SAMPLERS[self.name]

    def check_tuning(self) -> None:
        """Raise `Incompatible` for a setting that this sampler does not have."""
        for setting in TUNING:
            self._check_has(setting)

    def _check_has(self, setting: str) -> None:
        if getattr(self, setting) is None or getattr(self._usual, setting) is not None:
            return
        having = _either([name for name, method in SAMPLERS.items() if getattr(method, setting) is not None])
        remedy = "Set it on your kernel" if self.is_custom else "Leave it out"
        raise Incompatible(
            f"The sampler {self.name!r} has no {setting}. {remedy}, or use the sampler {having}."
        )


def name_of(choice: str | Callable) -> str:
    """Return a sampler's or a model's name. A user's gets one like "custom:NUTS", which is never imported."""
    if isinstance(choice, str):
        return choice
    function = choice.func if isinstance(choice, partial) else choice
    return f"{CUSTOM}:{getattr(function, '__name__', type(function).__name__)}"


def check_pairing(sampler: Sampler, model: str, is_discrete: bool | None) -> None:
    """Raise `Incompatible` if a built-in sampler cannot run the model, and name the samplers that can.

    Args:
        sampler: The sampler to check.
        model: The model's name.
        is_discrete: Whether the model has a discrete variable, or None if that is not known yet.
    """
    is_own = model.startswith(CUSTOM)
    able = [
        name
        for name, method in SAMPLERS.items()
        if is_discrete in (None, method.discrete) and name != AUTO and not (is_own and name in TREE_ONLY)
    ]
    if sampler.name in (AUTO, *able) or sampler.is_custom:
        return
    if is_own and sampler.name in TREE_ONLY:
        fault = f"The sampler {sampler.name!r} knows only the built-in models. Use"
    elif is_discrete:
        fault = (
            f"The model {model!r} has a discrete variable, which the sampler {sampler.name!r} cannot draw. "
            "Use"
        )
    else:
        fault = (
            f"The sampler {sampler.name!r} needs a discrete variable, as the model 'robust' has. Use that "
            "model, or"
        )
    raise Incompatible(f"{fault} the sampler {_either(able)}.")


def _either(names: list[str]) -> str:
    *others, last = map(repr, names)
    return f"{', '.join(others)} or {last}" if others else last
