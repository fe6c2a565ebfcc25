"""Pictures as TensorFlow gives them, with its habits."""
