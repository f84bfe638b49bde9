"""Constants, cosmology and gas profiles."""
