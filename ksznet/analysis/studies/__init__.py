"""The tests of Gong & Bean (2024), on the high-resolution mock. Each takes a `Bench` and returns a typed result."""
