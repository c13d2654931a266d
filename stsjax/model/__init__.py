"""The statistical model: its tree, its prior, its likelihoods and its NumPyro function."""

MODELS = ("adaptive", "global", "individual", "robust")  # These differ in how domains share their weights.
CUSTOM = "custom"  # This names a model function, or a kernel, of the user's own.
