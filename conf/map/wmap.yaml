# WMAP W band.
unit: mK
frame: galactic
beam_arcmin: 13.2
