"""Paddle's layers, activations and losses."""
