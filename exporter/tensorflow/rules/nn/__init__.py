"""TensorFlow's layers, activations and losses."""
