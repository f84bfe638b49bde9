"""Resampling, significance and the pairwise estimator."""
