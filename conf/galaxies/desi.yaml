# DESI clustering catalogues. WEIGHT is the total weight, and the randoms carry it too.
defaults:
  - generic

columns: {weight: WEIGHT}
