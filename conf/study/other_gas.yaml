name: other_gas
realisations: 3
