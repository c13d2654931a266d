# One Slurm job for each job of a sweep. Add your cluster's hydra.launcher.partition and account.
defaults:
  - submitit_slurm

cpus_per_task: 4
mem_gb: 8
timeout_min: 120
stderr_to_stdout: true
