"""Paddle's files, read into a program."""
