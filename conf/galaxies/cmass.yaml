defaults:
  - boss

z_range: [0.43, 0.7]
