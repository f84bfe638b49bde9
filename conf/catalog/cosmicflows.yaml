# The groups of Cosmicflows-3 (Tully et al. 2016), as CORAS lists them. Their distance moduli travel as extra columns.
columns: {ra: longGroup, dec: latGroup, z: czGroupHelio}
frame: galactic
redshift_frame: heliocentric
