"""Greedy CTC decoding, from a recogniser's probabilities to text."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphferry import ir
from graphferry.ir.variable import Variable
from graphferry.pipelines.pictures import as_float32


class Reading(NamedTuple):
    """Each has one element for each line."""

    text: Variable
    score: Variable
    least_sure: Variable  # the least probability of a character other than the space


def decoded(probabilities: Variable, texts: list[str]) -> Reading:
    """Take each step's likeliest class, and drop repeats and blanks. The score is the mean of the rest."""
    best = ir.ops.arg_max(probabilities, axis=2, keepdims=0)
    is_kept = (best != ir.ops.pad(best, [0, 1, 0, 0])[:, :-1]) & (best != 0)
    weights = as_float32(is_kept)
    scores = ir.ops.gather_elements(probabilities, best[..., None], axis=2)[..., 0]
    score = _row_sums(scores * weights) / ir.ops.max(_row_sums(weights), 1)
    is_visible = is_kept & ir.ops.gather(np.array([text != " " for text in texts]), best)
    least_sure = ir.ops.reduce_min(ir.ops.where(is_visible, scores, 1), [1], keepdims=0)

    pieces = ir.ops.gather(np.array(texts, object), ir.ops.where(is_kept, best, 0))
    data, piece_lengths = ir.ops.unpack_strings(ir.ops.reshape(pieces, [-1]))
    lengths = _row_sums(ir.ops.reshape(piece_lengths, ir.ops.shape(best)))
    text = ir.ops.pack_strings(data, ir.ops.cum_sum(lengths, 0, exclusive=1), lengths)
    return Reading(text, score, least_sure)


def _row_sums(x: Variable) -> Variable:
    return ir.ops.reduce_sum(x, [1], keepdims=0)
