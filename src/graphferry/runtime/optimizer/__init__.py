"""Keeps onnxruntime's optimizer from changing a model's answers.

`faults/` describes the patterns that its passes are known to get wrong, and `search` finds them in a model.
`trial` catches the rest, by running the model with and without the optimizer.
"""
