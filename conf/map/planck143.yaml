# Planck PR3 or PR4 at 143 GHz. PR4's solar dipole is removed with the map's own.
unit: K
frame: galactic
beam_arcmin: 7.22  # Planck 2018
