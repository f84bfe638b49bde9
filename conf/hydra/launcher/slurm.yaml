# ksznet COMMAND -m hydra/launcher=slurm hydra.launcher.partition=NAME …
defaults:
  - submitit_slurm

name: ksznet
timeout_min: 240
cpus_per_task: 8
mem_gb: 32
