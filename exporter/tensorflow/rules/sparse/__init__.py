"""TensorFlow's operators on sparse and ragged tensors, and on sets."""
