# @package _global_
# The paper's four question types of TrecQA.
data:
  name: trecqa_domains
train_sizes: [20, 75, 175]
