"""Velocity models behind one interface."""
