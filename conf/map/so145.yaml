# The Simons Observatory at 145 GHz.
defaults:
  - act150
