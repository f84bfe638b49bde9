name: mass_scatter
