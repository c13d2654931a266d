"""The tree, the priors and the NumPyro model function."""
