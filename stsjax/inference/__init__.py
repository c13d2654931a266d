"""Kernels, the posterior and its diagnostics."""

DEVICES = ("cpu", "gpu")
