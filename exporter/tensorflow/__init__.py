"""TensorFlow's files and operators: SavedModels, frozen graphs and training checkpoints."""
