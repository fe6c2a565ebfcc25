"""Paddle's viterbi_decode: the best path of tags through a linear-chain CRF."""

import math

from graphferry.custom_ops.body import Body, Value
from graphferry.custom_ops.declaration import CustomOp


def _body(
    op: Body, potentials: Value, transitions: Value, lengths: Value, *, include_bos_eos_tag: bool
) -> list[Value]:
    """Run every sequence for as long as the longest, and pick each one's ending on the way back."""
    fit = op.all((lengths >= 0) & (lengths <= op.size("steps")))
    lengths = op.Unsqueeze(
        op.require(fit, lengths, otherwise="lengths must be from 0 to the number of steps"), [1]
    )
    longest = op.ReduceMax(op.Pad(lengths, [0, 0, 1, 0]), keepdims=0)
    potentials, transitions = (op.Where(op.IsNaN(x), -math.inf, x) for x in (potentials, transitions))
    start = op.filled(op.shape("sequences", "tags"), 0.0)
    stop = op.Where(lengths > 0, transitions[-2], 0.0) if include_bos_eos_tag else start
    if include_bos_eos_tag:
        start += transitions[-1]

    def forward(step: Value, arriving: Value) -> list[Value]:
        totals = arriving + op.Gather(potentials, step, axis=1)
        return [op.ReduceMax(op.Unsqueeze(totals, [2]) + transitions, [1], keepdims=0), totals]

    turns = op.Max(longest, 1)
    _, totals = op.repeat(turns, forward, start)
    last_steps, into = op.Max(lengths - 1, 0), op.Transpose(transitions)

    def backward(turn: Value, tags: Value) -> list[Value]:
        step = turns - 1 - turn
        tags = op.ArgMax(
            totals[step] + op.Where(op.Equal(last_steps, step), stop, into[tags]), axis=1, keepdims=0
        )
        return [tags, tags]

    _, backwards = op.repeat(turns, backward, op.filled(op.shape("sequences"), 0))
    steps = op.Range(0, longest, 1)
    paths = op.Where(steps < lengths, op.Transpose(backwards[turns - 1 - steps], perm=[1, 0]), 0)
    endings = op.GatherElements(totals, op.Expand(last_steps, op.shape(1, "sequences", "tags")))[0] + stop
    return [op.ReduceMax(endings, [1], keepdims=0), paths]


VITERBI_DECODE = CustomOp(
    name="ViterbiDecode",
    inputs={
        "potentials": "float32[sequences, steps, tags]",
        "transitions": "float32[tags, tags]",
        "lengths": "host int64[sequences]",
    },
    outputs={"scores": "float32[sequences]", "paths": "int64[sequences, longest_length]"},
    attributes={"include_bos_eos_tag": True},
    body=_body,
)
