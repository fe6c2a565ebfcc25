"""Keras 2 and 3: `.keras` and `.h5` files, and a rule for each layer."""
