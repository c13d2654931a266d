"""Numbers in, numbers out: build a model, fit it, and predict with it."""
