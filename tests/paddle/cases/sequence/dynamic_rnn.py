"""The programs that Paddle 1's DynamicRNN, IfElse and beam search built, from their operators."""

import numpy as np
import paddle
from paddle.static import nn
from paddle.tensor import array_read, array_write

from support.draws import legacy_only

KINDS = paddle.base.core.VarDesc.VarType


def _op(op_type, inputs, shape=(-1, 2), dtype="float32", kind="LOD_TENSOR", **attributes):
    block = paddle.static.default_main_program().current_block()
    extent = {"shape": shape, "dtype": dtype} if kind != "LOD_RANK_TABLE" else {}
    result = block.create_var(
        name=paddle.utils.unique_name.generate(op_type), type=getattr(KINDS, kind), **extent
    )
    block.append_op(type=op_type, inputs=inputs, outputs={"Out": result}, attrs=attributes)
    return result


@legacy_only
def dynamic_rnn(d):
    rows = d.sequences()
    x, first, memory = d.floats(rows, 2), d.floats(rows.count, 2), d.floats(d.sequences(like=rows), 2)
    table = _op("lod_rank_table", {"X": x}, kind="LOD_RANK_TABLE", level=0)
    steps = _op("lod_tensor_to_array", {"X": x, "RankTable": table}, kind="LOD_TENSOR_ARRAY")
    first, memory = (_op("reorder_lod_tensor_by_rank", {"X": y, "RankTable": table}) for y in (first, memory))
    i, count = paddle.full([1], 0, "int64"), _op("max_sequence_len", {"RankTable": table}, [1], "int64")
    states, outputs, going = array_write(first, i), paddle.tensor.create_array("float32"), i < count
    with nn.control_flow.While(going).block():
        state, context = (
            _op("shrink_rnn_memory", {"X": y, "I": i, "RankTable": table})
            for y in (array_read(states, i), memory)
        )
        state = (array_read(steps, i) + state * 0.5 + nn.sequence_pool(context, "average")).tanh()
        array_write(state, i, outputs)
        array_write(state, paddle.increment(i), states)
        paddle.assign(i < count, going)
    y = _op("array_to_lod_tensor", {"X": outputs, "RankTable": table})
    return y, nn.sequence_last_step(y)


@legacy_only
def rows_by_condition(d):
    rows = d.size()
    x, mask = d.floats(rows, 2), d.bools(rows, 1)
    halves = d.legacy_op(
        "split_lod_tensor", {"X": x, "Mask": mask}, dict.fromkeys(["OutTrue", "OutFalse"], "float32")
    )
    results = [x.block.create_var(dtype="float32", shape=[-1, 2]) for _ in halves]
    for half, result, factor in zip(halves, results, (2, -3), strict=True):
        with nn.control_flow.ConditionalBlock([half]).block():
            paddle.assign(half * factor, result)
    inputs = {"X": x, "Mask": mask, "InTrue": results[0], "InFalse": results[1]}
    return _op(d.each("merge_lod_tensor", "merge_lod_tensor_infer"), inputs, level=0)


@legacy_only
def beam_search(d):
    sources, beam = d.sequences(low=1, high=1, nested=True, group=1), d.int(2, 3)
    # No two are equal: the order in which Paddle's top-k gives equal values is an accident of its sort.
    table = paddle.assign(d.random.choice(np.arange(-64, 65, dtype="float32") / 64, (6, 6), replace=False))
    i, limit = paddle.full([1], 0, "int64"), d.fed([d.int(2, 6)])
    ids = array_write(d.ints(sources, 1, low=1, high=5), i)
    scores = array_write(d.floats(sources, 1, low=-1, high=0), i)
    going, accumulated = i < limit, d.each(True, False)
    with nn.control_flow.While(going).block():
        last_ids, last_scores = array_read(ids, i), array_read(scores, i)
        logits = paddle.gather(table, last_ids)
        chances, words = paddle.topk(
            paddle.nn.functional.softmax(logits * logits.exp() * (i.astype("float32") + 1).sqrt()), 4
        )
        chances = chances.log() + last_scores if accumulated else chances
        (chances,) = d.legacy_op("lod_reset", {"X": chances, "Y": last_scores}, {"Out": "float32"})
        inputs = {"pre_ids": last_ids, "pre_scores": last_scores, "ids": words, "scores": chances}
        outputs = {"selected_ids": "int64", "selected_scores": "float32", "parent_idx": "int32"}
        chosen = d.legacy_op(
            "beam_search", inputs, outputs, level=0, beam_size=beam, end_id=0, is_accumulated=accumulated
        )
        paddle.increment(i)
        array_write(chosen[0], i, ids)
        array_write(chosen[1], i, scores)
        paddle.assign(paddle.logical_and(i < limit, paddle.is_empty(chosen[0]).logical_not()), going)
    outputs = {"SentenceIds": "int64", "SentenceScores": "float32"}
    words, totals = d.legacy_op(
        "beam_search_decode", {"Ids": ids, "Scores": scores}, outputs, beam_size=beam, end_id=0
    )
    return words, totals, array_read(ids, limit * 0 + 2)
