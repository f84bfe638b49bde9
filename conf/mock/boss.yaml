# Galaxies like BOSS's, and clusters like WHL's, from one snapshot.
