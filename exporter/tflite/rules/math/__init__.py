"""Arithmetic, logic and reductions."""
