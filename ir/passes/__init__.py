"""Passes over programs.

`prune` and `step` are each made of the same three: `single_assignment` gives every write a value of its own,
`liveness` finds the values that the outputs need, and `extract` makes a program of those.
"""
