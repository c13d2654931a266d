# @package _global_
# Figures 6 to 8 of the paper: the domains of all three tasks in one tree.
defaults:
  - override /data: all_domains
  - override /features: paper
  - override /model: all
  - override /prior: paper

experiment:
  name: paper_mtl
  title: Multitask learning
seed: 2016
splits: 20
train_sizes: [20, 50, 75, 100, 125, 150, 175]  # pairs a domain
