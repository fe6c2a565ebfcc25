"""Convolution, pooling, normalization and resizing. Images are channels-first here."""
