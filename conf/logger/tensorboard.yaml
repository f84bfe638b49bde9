# OUT/tensorboard. It needs the extra: pip install 'ksznet[tensorboard]'.
tensorboard:
  _target_: pytorch_lightning.loggers.TensorBoardLogger
  name: tensorboard
  default_hp_metric: false
