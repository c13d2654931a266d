"""Kernels, the posterior and its diagnostics."""
