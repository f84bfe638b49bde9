# Halos on a pure kSZ map: the built-in mock, or a simulation given by catalog.path and map.path.
kind: map
