# Planck's PSZ2 union catalogue.
columns: {m500: MSZ}
units: {m500: 1e14 Msun}
h: 0.7
