# @package _global_
# The default model beside its baselines, on the same splits and labels.
defaults:
  - override /data: corpora
  - override /features: meaning
  - override /model: adaptive
  - override /prior: shipped

experiment:
  name: benchmark
  title: The default model and its baselines
seed: 2016
splits: 20
train_sizes: [20, 75, 300]  # pairs a domain; at most 175 for Mohler
