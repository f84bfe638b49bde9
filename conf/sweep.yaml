# Hydra's launchers see only a job's number. Each job composes and checks its own config.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

job: 0
hydra:
  output_subdir: null
  job:
    chdir: false
