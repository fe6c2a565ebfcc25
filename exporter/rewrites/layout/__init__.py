"""Rewrites for the order of axes, and for onnxruntime's blocked layout of images."""
