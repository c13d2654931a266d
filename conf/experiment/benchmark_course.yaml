# @package _global_
# The benchmark on one course. The others are data=beetle and data=saf.
defaults:
  - override /data: scientsbank
  - override /features: meaning
  - override /model: adaptive
  - override /prior: shipped

experiment:
  name: benchmark
  title: The default model and its baselines on one course
seed: 2016
splits: 20
train_sizes: [3, 10]  # labels a question
