"""Shapes, indexing and ordering."""
