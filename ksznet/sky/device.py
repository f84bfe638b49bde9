"""Where torch works on maps, unless it is given a GPU."""

import torch

CPU = torch.device("cpu")
