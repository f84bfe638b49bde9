# A warm-up over the share warm_up of the steps, and then a straight fall to zero.
_target_: ksznet.models.nn.schedules.linear
warm_up: 0.03
