# The run starts W&B itself, so its options are wandb.*.
wandb:
  _target_: pytorch_lightning.loggers.WandbLogger
