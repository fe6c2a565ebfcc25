"""Seeded random programs, which each framework builds from a table of its own functions."""
