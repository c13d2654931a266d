# @package _global_
# Pass/fail answers on school science (Dzikovska et al. 2013). For all of them, set data.part=null.
data:
  name: scientsbank
  part: unseen_domains
train_sizes: [3, 10]  # a question
