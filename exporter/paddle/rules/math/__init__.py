"""Paddle's arithmetic, reductions, linear algebra and random operators."""
