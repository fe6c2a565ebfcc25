"""TensorFlow's operators on images and boxes."""
