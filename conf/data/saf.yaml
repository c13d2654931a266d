# @package _global_
# Answers of a paragraph, with partial credit (Filighera et al. 2022).
data:
  name: saf
train_sizes: [3, 10]  # a question
