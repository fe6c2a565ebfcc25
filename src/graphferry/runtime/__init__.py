"""The one way into onnxruntime. It never imports onnx, so the server can use it.

`runner.Runner` opens a model with some `options.Options`, runs it, and fails with one of the `errors`.
"""
