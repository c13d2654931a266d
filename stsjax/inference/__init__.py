"""The samplers, the posterior that they return, and its convergence diagnostics."""

DEVICES = ("cpu", "gpu")
