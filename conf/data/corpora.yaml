# @package _global_
# All of SemEval 2012-2015, Mohler and TrecQA.
data:
  name: corpora
