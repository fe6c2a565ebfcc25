"""TensorFlow's operators on the bytes of picture and sound files."""
