"""The exported folder, and its model file."""
