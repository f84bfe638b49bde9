# A periodic box in real space.
kind: box
redshift_space: false
