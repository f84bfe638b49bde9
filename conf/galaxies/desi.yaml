# DESI clustering catalogues. WEIGHT is the total weight, and the randoms carry it too.
columns: {weight: WEIGHT}
