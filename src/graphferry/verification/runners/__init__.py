"""Scripts that run in the framework's own Python. They import NumPy and the framework, but not graphferry."""
