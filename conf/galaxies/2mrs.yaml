# The 2MASS Redshift Survey, as CORAS lists it. It covers all the sky but the Galactic plane, and so needs no randoms.
columns: {ra: long, dec: lat, z: czHelio}
frame: galactic
redshift_frame: heliocentric
galactic_cut_deg: 5.0
bulge_cut_deg: 8.0
