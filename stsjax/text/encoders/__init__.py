"""Pretrained transformers: their types, their files, their identity, and the code that runs them."""
