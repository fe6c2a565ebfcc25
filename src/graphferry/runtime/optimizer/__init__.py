"""Keeps onnxruntime's optimizer from changing a model's answers.

`faults/` describes the patterns that its passes are known to get wrong, and `search` finds them in a model.
`opening` turns their passes off. `trial` catches other faults, by running the model with and without the
optimizer, and `blame` names the pass.
"""
