"""TensorFlow's operators on strings, records and lookup tables."""
