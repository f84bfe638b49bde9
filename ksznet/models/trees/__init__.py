"""Velocities from a CMB map, with gradient-boosted trees."""
