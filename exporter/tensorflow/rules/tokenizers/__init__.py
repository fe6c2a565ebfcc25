"""The operators of tensorflow-text."""
