"""This module says which statistics each NumPyro kernel keeps in its state, under ArviZ's names."""

import numpyro  # noqa: F401  ArviZ loads NumPyro lazily, which breaks if a submodule is imported first.
from numpyro.infer import HMC, SA, BarkerMH, HMCGibbs, MixedHMC
from numpyro.infer.mcmc import MCMCKernel

from stsjax.inference.metropolis import MetropolisWithinGibbs

ACCEPTANCE = {"acceptance_rate": "accept_prob"}
HAMILTONIAN = ACCEPTANCE | {
    "diverging": "diverging",
    "energy": "energy",
    "n_steps": "num_steps",
    "step_size": "adapt_state.step_size",
}


def fields_of(kernel: MCMCKernel) -> dict[str, str]:
    """Map the name of each statistic of a kernel to the dotted name of its field in the kernel's state."""
    if isinstance(kernel, MixedHMC):  # It is an `HMCGibbs`, but leaves most of its inner state unused.
        return ACCEPTANCE | {"step_size": "hmc_state.adapt_state.step_size"}
    if isinstance(kernel, HMCGibbs):
        return {name: f"hmc_state.{field}" for name, field in HAMILTONIAN.items()}
    if isinstance(kernel, HMC):
        return HAMILTONIAN
    if isinstance(kernel, BarkerMH | SA | MetropolisWithinGibbs):
        return ACCEPTANCE
    return {"diverging": "diverging"} if "diverging" in kernel.default_fields else {}
