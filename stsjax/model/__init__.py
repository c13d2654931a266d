"""The tree, the prior, the likelihoods and the NumPyro function."""

MODELS = ("adaptive", "global", "individual", "robust")  # the ways in which domains share their weights
