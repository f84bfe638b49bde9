# Flender et al. (2016). M200 is taken to be M200c in Msun/h, and VLOS to be in km/s; neither is confirmed.
columns: {z: REDSHIFT, m500: M200, v_los: VLOS}
mass_definition: 200c
min_mass: 7.1e+12
