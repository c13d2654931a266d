# @package _global_
# Answers of question answering systems, judged as acceptable or not (Kamalloo et al. 2023).
data:
  name: nq301
train_sizes: [50, 200]  # in all
