"""From a Keras file to a program, with an operator for each call of a layer."""
