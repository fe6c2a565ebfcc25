"""Rewrites that trade accuracy for speed or size, when the user asks for it."""
