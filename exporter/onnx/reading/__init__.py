"""From an ONNX file to a program."""
