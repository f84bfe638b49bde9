name: linear
smoothing: null  # a Gaussian radius in Mpc/h; by default a Wiener filter suited to the tracers
bias: null  # by default fitted to the tracers' power
