"""Rewrites that move work into constants or into a neighbouring node."""
