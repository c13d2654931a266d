# @package _global_
# The paper's five assignments of Mohler et al. (2011).
data:
  name: mohler_domains
train_sizes: [20, 75, 175]
