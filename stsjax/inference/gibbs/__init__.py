"""The fast kernel: Metropolis-within-Gibbs with the weights integrated out.

Every array ends in a `lane` axis, one lane for each chain of each fit, so that all the work is
elementwise over contiguous memory. docs/model.md has the maths.

`problem` reduces a fit to arrays, `batch` runs the chains, and `sweep` is one step. A sweep passes `messages`
along the tree, and asks `leaves` for all that concerns the labels.
"""
