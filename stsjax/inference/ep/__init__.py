"""This package fits the model approximately in NumPy, with nothing to compile. docs/model.md has the method.

Expectation propagation (EP) replaces each label by a Gaussian site. Given the sites and the scales, all else
is Gaussian: `leaves` integrates out the text effect and the answers' noise, and `tree` the weights. `scales`
holds a Gaussian approximation to the posterior of the log scales, and `fit` iterates the three.

The first axis of most arrays is `case`: one setting of the scales, with its own sites.
"""
