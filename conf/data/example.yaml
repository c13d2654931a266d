# @package _global_
# About 300 model-written and model-labelled pairs of all three tasks. It needs no download.
data:
  name: example
features:
  name: light
train_sizes: [12, 24]
splits: 2
