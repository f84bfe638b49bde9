"""Neural networks: their data, training and prediction."""
