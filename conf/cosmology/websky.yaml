omega_m: 0.31
h: 0.68
omega_b: 0.049
sigma8: 0.81
n_s: 0.965
