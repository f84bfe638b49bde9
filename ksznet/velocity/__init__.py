"""Volumes of tracers, density cubes and linear reconstruction."""
