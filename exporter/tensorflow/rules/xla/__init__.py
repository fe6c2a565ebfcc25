"""The operators of tensorflow.compiler.tf2xla.python.xla, which `generate()` and other plain code call."""
