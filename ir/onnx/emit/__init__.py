"""The one builder of ONNX graphs: rules, rewrites, kernel gaps and custom ops' bodies all use it."""
