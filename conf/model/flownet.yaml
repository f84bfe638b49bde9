# @package _global_
model:
  name: flownet
  neighbours: 24
  width: 192
  pair_width: 48
  learning_rate: 3.0e-3
trainer:
  batch_size: 512
