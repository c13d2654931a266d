# @package _global_
# The paper's SemEval domains.
data:
  name: sts_domains
train_sizes: [20, 75, 300]
