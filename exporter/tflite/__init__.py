"""TensorFlow Lite: its reader, its dialect and its rules."""
