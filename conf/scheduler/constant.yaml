_target_: ksznet.models.nn.schedules.constant
