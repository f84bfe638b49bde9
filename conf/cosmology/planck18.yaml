omega_m: 0.3111
h: 0.6766
omega_b: 0.049
sigma8: 0.8102
n_s: 0.9665
