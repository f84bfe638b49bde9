# Planck PR3 or PR4 at 100 GHz. PR4's solar dipole is removed with the map's own.
unit: K
frame: galactic
beam_arcmin: 9.66  # Planck 2018
