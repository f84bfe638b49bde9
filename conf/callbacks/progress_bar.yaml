progress_bar:
  _target_: ksznet.models.nn.callbacks.ProgressBar
