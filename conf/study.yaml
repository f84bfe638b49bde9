defaults:
  - config
  - override data: pairwise
  - override model: lightgbm
