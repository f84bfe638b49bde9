# It takes the arguments of Lightning's EarlyStopping. Its patience is by default trainer.patience.
early_stopping:
  _target_: ksznet.models.nn.callbacks.EarlyStop
