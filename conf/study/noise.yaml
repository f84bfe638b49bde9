name: noise
realisations: 10  # each is also used with its sign flipped
