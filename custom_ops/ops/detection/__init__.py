"""Boxes, proposals and non-maximum suppression."""
