"""The calls of `keras.ops` and of TensorFlow that stand among the layers."""
