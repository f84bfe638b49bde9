# The cosmology that the input catalogue carries, or else WMAP7's.
