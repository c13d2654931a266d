# @package _global_
# Pass/fail answers in English and algebra (Frohn et al. 2025).
data:
  name: khan
train_sizes: [3, 10]  # a question
