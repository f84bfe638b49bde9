# The usual mock boxes, and random tracers and surveys in other universes: training data for a model that must transfer.
kind: box
# omega_m, sigma8, h, redshift, and the box's side as a share of mock.box.size
universes:
  - [0.272, 0.809, 0.704, 0.47, 1.0]
  - [0.31, 0.81, 0.68, 0.6, 1.0]
  - [0.33, 0.9, 0.64, 0.0, 1.0]
  - [0.2, 0.72, 0.78, 0.0, 1.0]
  - [0.45, 0.7, 0.6, 0.3, 1.0]
  - [0.16, 0.95, 0.8, 0.7, 1.0]
  - [0.3, 0.8, 0.7, 0.1, 0.6]
  - [0.26, 0.82, 0.72, 1.0, 0.7]
  - [0.38, 0.85, 0.66, 1.5, 0.6]
  - [0.28, 0.8, 0.7, 2.4, 0.5]
