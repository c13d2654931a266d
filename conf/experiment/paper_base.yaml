# @package _global_
# Table 1 of the paper, and the ranker of Section 5.2 that learns from STS alone.
defaults:
  - override /data: corpora
  - override /features: paper
  - override /model: global
  - override /prior: paper

experiment:
  name: paper_base
  title: Base models on the published splits
seed: 2016
