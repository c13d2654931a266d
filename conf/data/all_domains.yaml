# @package _global_
# The paper's domains of all three tasks.
data:
  name: all_domains
train_sizes: [20, 75, 175]
