"""The fast kernel: Metropolis-within-Gibbs with the weights integrated out.

Every array ends in a `lane` axis, one lane for each chain of each fit, so that all the work is
elementwise over contiguous memory. docs/model.md has the maths.
"""
