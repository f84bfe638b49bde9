# @package _global_
# What the demo trains on, and for how long.
defaults:
  - survey@data

data:
  boxes: 1
  views: 3
trainer:
  max_epochs: 2
