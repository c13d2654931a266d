"""This package defines the protocols of the experiments, runs them, and tabulates their results."""
