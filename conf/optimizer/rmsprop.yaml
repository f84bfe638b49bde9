_target_: torch.optim.RMSprop
alpha: 0.9
