profile: beta
beta: 0.86
core: 0.2  # in R500
extent: 10.0  # in R500
injected: null  # a mock's true f_gas, to draw beside the fit; it needs a v_true column
