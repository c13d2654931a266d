# @package _global_
# Your own labelled pairs. Name the file with data.path.
data:
  name: file
