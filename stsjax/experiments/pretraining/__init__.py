"""This package fits the shipped priors on public data."""
