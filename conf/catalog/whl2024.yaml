# Wen & Han (2024), VizieR J/ApJS/272/39. catalog.flags.f_zCl=null keeps the photometric redshifts.
columns: {z: zCl}
units: {m500: 1e14 Msun}
h: 0.7
flags: {f_zCl: 0}
photometric: {f_zCl: 0}
photometric_sigma_z: 0.013
z_range: [0.25, 0.55]
min_mass: 3.16e+13
