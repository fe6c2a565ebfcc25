"""The layers that have weights or shapes to handle."""
