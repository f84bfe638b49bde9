defaults:
  - constant
