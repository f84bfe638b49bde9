# @package _global_
# What the demo trains on, and for how long.
defaults:
  - survey@data

trainer:
  boxes: 1
  views: 1
  validation_targets: 8000
  max_epochs: 1
mock:
  sky: {bands: [217, 143]}
