"""ONNX files as a source: the reader, and rules that bring every opset to the one that we write."""
