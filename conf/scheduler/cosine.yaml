# A warm-up, and then half a cosine down to zero.
_target_: ksznet.models.nn.schedules.cosine
warm_up: 0.03
