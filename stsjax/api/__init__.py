"""This package holds the public API, which the commands call too."""
