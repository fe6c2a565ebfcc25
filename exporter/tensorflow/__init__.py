"""TensorFlow's files and operators: SavedModels, frozen graphs and training checkpoints."""

from graphferry.exporter.tensorflow.dialect import tf

DIALECTS = {tf.name: tf}
