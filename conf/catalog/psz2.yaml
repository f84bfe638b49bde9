# Planck's PSZ2 union catalogue.
defaults:
  - generic

columns: {m500: MSZ}
units: {m500: 1e14 Msun}
h: 0.7
