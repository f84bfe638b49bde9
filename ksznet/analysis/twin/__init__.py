"""The twin: a mock of the user's own survey, on which any velocity model is calibrated for that survey."""
