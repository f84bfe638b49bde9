profile: gnfw
scale: 0.75  # in R500
alpha: 0.88
beta: 3.83  # the outer slope
gamma: 0.2  # the inner slope
extent: 10.0
injected: null
