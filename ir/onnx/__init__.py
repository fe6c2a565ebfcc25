"""ONNX's operators: their schemas, result types and values, and the emitter that writes them."""
