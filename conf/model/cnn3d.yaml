name: cnn3d
filters: [16, 32, 64]
dense: 64
cube_cells: 25
cell_size: 10.0  # Mpc/h
learning_rate: 1.0e-3
