"""Put our own kernels into a model as it is loaded for this machine's CPU.

They replace nodes of the graph that onnxruntime's optimizer leaves. Its convolutions work in a private
layout, whose blocks of channels are as wide as this CPU's vectors, so no exported file may hold the result.
"""
