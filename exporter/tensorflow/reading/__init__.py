"""TensorFlow's files, read into a program."""
