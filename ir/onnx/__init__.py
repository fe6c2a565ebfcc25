"""One ONNX operator at a time: its schema, its result types and its value."""
