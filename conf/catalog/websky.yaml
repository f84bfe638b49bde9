# Websky's halos.pksc. It is read in the simulation's own cosmology unless another is given.
columns: {m500: m200m}
mass_definition: 200m
min_mass: 6.8e+12
z_range: [0.0, 1.0]
