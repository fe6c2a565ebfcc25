"""From a .tflite file to a program."""
