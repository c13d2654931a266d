"""Pairs to named columns."""
