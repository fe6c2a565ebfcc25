"""Inputs to try a model on, and the answers that it must give: the `file`, `compare` and `generate`."""
