# The same with one GPU a job. It goes with device=gpu.
defaults:
  - slurm_cpu

gres: gpu:1
mem_gb: 16
