"""This package implements `stsjax run`. It is the only package that imports Hydra."""
