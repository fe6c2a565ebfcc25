"""The export of every signature of a model into one folder."""
