# Halos on a pure kSZ map: the built-in mock, or a simulation given by catalog.path and map.path.
kind: map
n_train: 70000
n_validation: 30000
test_min_mass: 5.63e+13  # 8×10¹³ Msun
# The telescope that the model is calibrated for.
beam_arcmin: 1.4
noise_uk_arcmin: 6.3
contaminants: [cmb, noise]  # in the test sky
