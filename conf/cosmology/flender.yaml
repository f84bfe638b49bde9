# The simulation of Flender et al. (2016).
omega_m: 0.264
h: 0.71
