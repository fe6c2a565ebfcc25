"""The steps between the models that find and read text."""
