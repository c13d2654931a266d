# @package _global_
# Your own labelled pairs.
data:
  name: file
  path: ???
  task: null
  levels: null
  label_range: null
