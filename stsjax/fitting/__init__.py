"""This package builds a model from numbers, fits it, and predicts with it."""
