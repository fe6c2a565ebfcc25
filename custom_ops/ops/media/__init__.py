"""Operators that decode and encode pictures and sound. Their kernels are in Python."""
