"""Scores, stacks, null tests and the gas fit."""
