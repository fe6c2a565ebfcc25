"""Loops that compute a recurrent layer become ONNX's LSTM, GRU or RNN.

`formulas` says what a body computes, however it is spelled. `cells` compares that with each operator's own
equations, so a match is a proof. `steps` reads the rest of the body, and `layers` writes the replacement.
"""

from graphferry.exporter.rewrites.editor import Pass
from graphferry.exporter.rewrites.recurrent.layers import use_native_layers

RECURRENT_PASSES: tuple[Pass, ...] = (use_native_layers,)
