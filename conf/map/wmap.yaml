# WMAP W band.
defaults:
  - generic

unit: mK
frame: galactic
beam_arcmin: 13.2
