# Halve the rate whenever a validation finds no better residual.
_target_: torch.optim.lr_scheduler.ReduceLROnPlateau
factor: 0.5
patience: 0
