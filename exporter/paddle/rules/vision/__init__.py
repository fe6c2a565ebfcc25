"""Paddle's operators on images and boxes."""
