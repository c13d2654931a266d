"""`stsjax run`: the only package that imports Hydra."""
