defaults:
  - rsd

redshift_space: false
