defaults:
  - boss

z_range: [0.15, 0.43]
