defaults:
  - early_stopping
  - model_checkpoint
  - progress_bar
