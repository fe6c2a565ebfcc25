"""Transformations of programs. Each leaves its input alone."""
