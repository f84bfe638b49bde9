# @package _global_
# What the demo trains on, and for how long.
defaults:
  - survey@data

trainer:
  boxes: 1
  views: 2
  max_epochs: 2
mock:
  sky: {bands: [217, 143]}
