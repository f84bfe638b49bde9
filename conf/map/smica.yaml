# Planck's SMICA CMB map.
defaults:
  - planck217

beam_arcmin: 5.0
