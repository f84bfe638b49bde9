# Wen & Han (2015), VizieR J/ApJ/807/178, with the cuts of Tanimura et al. Redshifts are spectroscopic.
columns: {z: zsp|zspec|z}
h: 0.7
photometric_sigma_z: 0.013  # for catalog.fallback_z=zph
richness: [RL*500, 1.08, 12.63]
z_range: [0.25, 0.55]
min_mass: 3.16e+13
