# @package _global_
# Your own NumPyro function. Name it with ++model.function._target_=MODULE.FUNCTION.
defaults:
  - override /sampler: auto

model:
  names: [custom]
