name: cnn3d
