"""The declaration and the standard body of each of our ops."""
