"""Which sampler goes with which model. Asking imports neither JAX nor NumPyro."""

from stsjax.errors import InputError


def check_pairing(sampler: str, robust: bool) -> None:
    """Refuse a sampler that cannot run the model, and name one that can."""
    if robust and sampler != "mixed_hmc":
        raise InputError(
            f"The model 'robust' has a discrete variable, which the sampler {sampler!r} cannot draw. "
            "Use the sampler 'mixed_hmc'."
        )
    if not robust and sampler == "mixed_hmc":
        raise InputError(
            "The sampler 'mixed_hmc' needs a discrete variable, which only the model 'robust' has. "
            "Use that model, or the sampler 'gibbs', 'nuts' or 'metropolis'."
        )
