# @package _global_
# Pass/fail answers on basic electricity (Dzikovska et al. 2013).
data:
  name: beetle
train_sizes: [3, 10]  # a question
