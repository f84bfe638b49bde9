# It takes the arguments of Lightning's ModelCheckpoint, and keeps the epoch with the lowest validation residual.
model_checkpoint:
  _target_: ksznet.models.nn.callbacks.BestCheckpoint
