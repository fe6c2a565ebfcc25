"""Functions of several ONNX operators, which the rules of every framework share."""
