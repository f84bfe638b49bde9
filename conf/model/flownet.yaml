# @package _global_
model:
  name: flownet
trainer:
  batch_size: 512
