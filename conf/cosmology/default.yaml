# null takes the value that the input catalogue carries, or else WMAP7's: 0.272, 0.704, 0.0456, 0.809, 0.963.
omega_m: null
h: null
omega_b: null
sigma8: null
n_s: null
