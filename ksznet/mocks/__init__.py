"""The simulator: N-body box, halos, galaxies, light cone and painted sky."""
