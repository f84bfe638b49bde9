# Websky's halos.pksc. Add cosmology=websky.
columns: {m500: m200m}
mass_definition: 200m
min_mass: 6.8e+12
z_range: [0.0, 1.0]
