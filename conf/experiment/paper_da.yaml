# @package _global_
# Figure 5 and Tables 2 to 4 of the paper: three models on the STS domains, as the training set grows.
defaults:
  - override /data: sts_domains
  - override /features: paper
  - override /model: all
  - override /prior: paper

experiment:
  name: paper_da
  title: Adaptation to STS domains
seed: 2016
splits: 20  # Section 5.1
train_sizes: [20, 50, 75, 100, 150, 200, 300]  # pairs a domain
