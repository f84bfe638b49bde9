name: lightgbm
# Disks of 1.3′ (inner) and 2.1′ (outer). Also: aperture_inner, aperture_outer.
features: [m500, z, mean_inner, mean_outer, std_inner, std_outer]
learning_rate: 0.03
num_leaves: 12
min_data_in_leaf: 100
grid: {num_leaves: null, min_data_in_leaf: null, learning_rate: null}  # lists of values to cross-validate
folds: 3
