name: mass_scatter
sigma: 0.2  # in ln M
