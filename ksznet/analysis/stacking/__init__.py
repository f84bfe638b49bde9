"""The velocity-weighted stack: its measurements, its errors, its gas fit and its null tests."""
