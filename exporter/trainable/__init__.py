"""Turn a model of any format into a program of `ir.ops` operators that can be trained.

It is lowered as for an export, but with its weights as inputs, so that none is folded into another. `roles`
tells the weights that learn from statistics and literals, and `raising` makes a program of the ONNX graph.
"""

from graphferry.exporter.trainable.opening import as_trainable

__all__ = ["as_trainable"]
