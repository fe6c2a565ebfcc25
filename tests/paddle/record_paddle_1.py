"""Record Paddle 1.8's own models and answers. Run it with a Python 3.7 that has paddlepaddle 1.8.5.

    python tests/paddle/record_paddle_1.py [--draws N] [--seed N] [--out FOLDER]

They hold the operators that later releases lack, and the older forms of the others.
"""

import argparse
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
from paddle import fluid
from paddle.fluid import layers

from support import case_sources

CASES = []


def case(function):
    CASES.append(function)
    return function


class Inputs:
    """Declares inputs and draws their values. The batch's size is unknown to the program."""

    def __init__(self, seed):
        self.random, self.arrays, self.lengths = np.random.RandomState(seed), {}, {}
        self.batch = self.random.randint(2, 4)

    def pick(self, *choices):
        return choices[self.random.randint(len(choices))]

    def given(self, array, lengths=()):
        name = f"x{len(self.arrays)}"
        self.arrays[name], self.lengths[name] = array, list(lengths)
        return fluid.data(name, [-1, *array.shape[1:]], array.dtype.name, len(lengths))

    def values(self, *shape, low=-2, high=2):
        return (self.random.uniform(low, high, shape) * 4096).round().astype("float32") / 4096

    def floats(self, *shape, **bounds):
        return self.given(self.values(self.batch, *shape, **bounds))

    def words(self, count):
        lengths = self.random.randint(1, 5, self.batch).tolist()
        return self.given(self.random.randint(0, count, (sum(lengths), 1)), [lengths])


def operator(op_type, inputs, outputs, **attributes):
    helper = fluid.layer_helper.LayerHelper(op_type)
    results = {slot: helper.create_variable_for_type_inference("float32") for slot in outputs.split()}
    helper.append_op(type=op_type, inputs=inputs, outputs=results, attrs=attributes)
    return results[outputs.split()[0]]


@case
def text_recognition(d):
    features = layers.batch_norm(layers.conv2d(d.floats(1, 4, 12), 2, 3, padding=1), act="relu")
    columns = layers.im2sequence(layers.pool2d(features, 2, "max", 2), [2, 1])
    both_ways = [
        layers.dynamic_gru(layers.fc(columns, 6), 2, is_reverse=backwards, candidate_activation="relu")
        for backwards in (False, True)
    ]
    scores = layers.softmax(layers.fc(both_ways, 4))
    return scores, layers.ctc_greedy_decoder(scores, blank=3)


@case
def tagging(d):
    hidden = layers.embedding(d.words(6), [6, 3])
    hidden, _ = layers.dynamic_lstm(layers.fc(hidden, 8), 8, is_reverse=d.pick(False, True))
    emissions = layers.fc(layers.dropout(hidden, 0.25), 3)
    layers.create_parameter([5, 3], "float32", "transitions")
    return layers.crf_decoding(emissions, fluid.ParamAttr("transitions"))


@case
def similarity(d):
    left, right = (layers.embedding(d.words(6), [6, 3], param_attr="table") for _ in range(2))
    left = fluid.nets.sequence_conv_pool(left, 3, 3, act="tanh", pool_type="sqrt")
    return layers.cos_sim(left, layers.softsign(layers.sequence_pool(right, "sum")))


@case
def bag_of_words(d):
    return fluid.contrib.layers.fused_embedding_seq_pool(d.words(6), [6, 3], padding_idx=d.pick(None, 2))


@case
def projected_lstm(d):
    x = layers.fc(layers.embedding(d.words(6), [6, 3]), 12)
    first = d.pick({}, {"h_0": d.floats(2), "c_0": d.floats(3)})
    names = "tanh", "sigmoid", "relu", "identity"
    return layers.dynamic_lstmp(
        x * 4, 12, 2, use_peepholes=d.pick(False, True), is_reverse=d.pick(False, True),
        cell_activation=d.pick(*names), proj_activation=d.pick(*names), candidate_activation=d.pick(*names),
        cell_clip=d.pick(None, 0.4), proj_clip=d.pick(None, 0.1), **first,
    )  # fmt: skip


@case
def static_rnn(d):
    x, rnn = layers.transpose(d.floats(3, 2), [1, 0, 2]), layers.StaticRNN()
    with rnn.step():
        step = rnn.step_input(x)
        hidden, memory = (rnn.memory(shape=[-1, 2], batch_ref=step) for _ in range(2))
        new_hidden, new_memory = layers.lstm_unit(step, hidden, memory, forget_bias=0.5)
        rnn.update_memory(hidden, new_hidden)
        rnn.update_memory(memory, new_memory)
        rnn.output(new_hidden, new_memory)
    return rnn()


@case
def attention_in_a_dynamic_rnn(d):
    source, target = (layers.embedding(d.words(6), [6, 2]) for _ in range(2))
    rnn = layers.DynamicRNN()
    first = layers.sequence_last_step(source)
    with rnn.block():
        word, keys = rnn.step_input(target), rnn.static_input(source)
        state, total = rnn.memory(init=first, need_reorder=True), rnn.memory(shape=[2], value=0.5)
        scores = layers.fc(layers.tanh(keys + layers.sequence_expand(state, keys)), 1)
        weighted = layers.elementwise_mul(keys, layers.reshape(layers.sequence_softmax(scores), [-1]), axis=0)
        following = layers.gru_unit(layers.fc([layers.sequence_pool(weighted, "sum"), word], 6), state, 6)[0]
        rnn.update_memory(state, following)
        rnn.update_memory(total, total + following)
        rnn.output(following * total)
    return rnn(), layers.sequence_last_step(rnn())


@case
def beam_search(d):
    each = [[1] * d.batch] * 2
    i, limit = layers.zeros([1], "int64"), layers.fill_constant([1], "int64", 5)
    ids = layers.array_write(d.given(np.ones((d.batch, 1), "int64"), each), i)
    scores = layers.array_write(d.given(np.zeros((d.batch, 1), "float32"), each), i)
    states, going = layers.array_write(d.floats(3), i), layers.less_than(i, limit)
    with layers.While(going).block():
        last_ids, last_scores = layers.array_read(ids, i), layers.array_read(scores, i)
        state = layers.sequence_expand(layers.array_read(states, i), last_scores)
        state = layers.fc([state, layers.embedding(last_ids, [5, 3])], 3, act="tanh")
        chances, words = layers.topk(layers.fc(layers.lod_reset(state, last_scores) * 3, 5, act="softmax"), 2)
        totals = layers.elementwise_add(layers.log(chances), layers.reshape(last_scores, [-1]), axis=0)
        chosen, chosen_scores = layers.beam_search(last_ids, last_scores, words, totals, 2, end_id=0)
        layers.increment(i)
        for x, array in (state, states), (chosen, ids), (chosen_scores, scores):
            layers.array_write(x, i, array)
        layers.logical_and(layers.less_than(i, limit), layers.logical_not(layers.is_empty(chosen)), going)
    return layers.beam_search_decode(ids, scores, 2, end_id=0)


@case
def branches(d):
    x, result = d.floats(1), layers.zeros([1], "float32")
    rows = layers.IfElse(x > 0)
    with rows.true_block():
        rows.output(rows.input(x) * 2)
    with rows.false_block():
        rows.output(layers.exp(rows.input(x)))
    with layers.Switch() as switch:
        with switch.case(layers.reduce_sum(x) > 0):
            layers.assign(layers.reduce_max(x), result)
        with switch.default():
            layers.assign(layers.mean(x), result)
    return rows()[0], result


@case
def single_numbers(d):
    """Paddle had no tensors of rank 0."""
    x = d.floats(3)
    numbers = (
        layers.reduce_sum(x),
        layers.mean(x),
        x[0, 1],
        layers.reduce_max(x[0], 0),
        layers.squeeze(x[:1, :1], [0, 1]),
    )
    sizes = layers.concat([layers.shape(x)[1], layers.shape(x)[0]])
    return (
        *numbers,
        layers.concat(list(numbers[:-1])),
        layers.reshape(x, sizes),
        layers.argmax(x[0]),
        layers.cast(layers.isfinite(x), "int32"),
    )


@case
def reshaping(d):
    x = d.floats(4, 2, 2)
    wider = operator("unsqueeze", {"X": x}, "Out", axes=[1, -1])
    return (
        wider,
        operator("squeeze", {"X": wider}, "Out", axes=[1]),
        operator("flatten", {"X": x}, "Out", axis=d.pick(0, 1, 3)),
        layers.space_to_depth(d.floats(8, 4, 6), 2),
        layers.pad_constant_like(x, x[:, :2, :1], 1.5),
        layers.expand_as(x[:, :2, :1], x),
        layers.diag(x[0, 0, 0]),
        layers.one_hot(d.given(d.random.randint(0, 4, (d.batch, 1))), 4),
        layers.one_hot(d.given(d.random.randint(-1, 6, (d.batch, 2, 1))), 4, allow_out_of_range=True),
    )


@case
def older_attributes(d):
    x = d.floats(3, 3)
    return (
        operator("trace", {"Input": x}, "Out", offset=d.pick(0, 1), dim1=1, dim2=2),
        operator("flip", {"X": x}, "Out", dims=[1]),
        operator("roll", {"X": x}, "Out", dims=[2], shifts=[1]),
        layers.leaky_relu(x, d.pick(0.1, 2.0, -0.5)),
        layers.inplace_abn(d.floats(2, 2, 2) * 2, act=d.pick(None, "leaky_relu", "elu"), act_alpha=0.3),
    )


@case
def distances(d):
    x, y, signs = d.floats(5), d.floats(5), layers.sign(d.floats(1))
    return (
        layers.cos_sim(x, y[:1]),
        layers.smooth_l1(x, y, sigma=d.pick(1.0, 2.0)),
        layers.smooth_l1(x, y, d.floats(5), d.floats(5)),
        layers.margin_rank_loss(signs, x[:, :1], y[:, :1], 0.2),
        operator("squared_l2_distance", {"X": x, "Y": y}, "Out sub_result"),
        operator("conv_shift", {"X": x, "Y": y[:, :3]}, "Out"),
    )


@case
def regions(d):
    lengths = d.random.randint(1, 3, d.batch).tolist()
    corners = d.values(sum(lengths), 2, low=0, high=3)
    x, boxes = d.floats(2, 6, 6), np.concatenate([corners, corners + 2], 1)
    offsets = d.given(np.cumsum([0, *lengths]))
    return (
        layers.roi_align(x, d.given(boxes, [lengths]), 2, 2),
        layers.roi_align(x, d.given(boxes), 2, 2, rois_lod=offsets),
        layers.roi_pool(x, d.given(boxes), 2, 2, rois_lod=offsets),
    )


@case
def precise_pooling(d):
    lengths = d.random.randint(1, 3, d.batch)
    corners = d.values(lengths.sum(), 2, high=9)
    x, boxes = d.floats(2, 5, 4), np.concatenate([corners, corners + d.values(*corners.shape, high=8)], 1)
    return (
        layers.prroi_pool(x, d.given(boxes, [lengths.tolist()]), 0.5, 2, 3),
        layers.prroi_pool(x, d.given(boxes), 0.7, 3, 1, batch_roi_nums=d.given(lengths)),
    )


@case
def single_shot_detector(d):
    maps, sizes = [d.floats(2, 2, 2), d.floats(2, 1, 1)], {"min_sizes": [3.0, 6.0], "max_sizes": [6.0, 9.0]}
    deltas, scores, *priors = layers.multi_box_head(maps, d.floats(1, 9, 9), 9, 3, [[2.0], [3.0]], **sizes)
    return layers.detection_output(deltas, scores, *priors, nms_top_k=9, keep_top_k=7)


@case
def two_stage_detector(d):
    features, sizes = d.floats(2, 3, 3), d.given(np.float32([[24, 20, 1.5]] * d.batch))
    anchors = layers.anchor_generator(features, [8.0], [0.5, 2.0], stride=[8.0, 8.0])
    head = d.floats(2, 3, 3), d.floats(8, 3, 3, low=-0.4, high=0.4)
    regions, _ = layers.generate_proposals(*head, sizes, *anchors, pre_nms_top_n=9, post_nms_top_n=4)
    pooled = layers.roi_align(features, regions, 2, 2, 0.125)
    deltas = layers.reshape(layers.fc(pooled, 8), [-1, 2, 4])
    boxes = layers.box_coder(regions, [0.1, 0.1, 0.2, 0.2], deltas, "decode_center_size", False, axis=1)
    scores = layers.softmax(layers.fc(pooled, 2))
    found = layers.multiclass_nms(layers.box_clip(boxes, sizes), scores, 0.05, -1, 3, normalized=False)
    return found, layers.roi_pool(features, layers.slice(found, [1], [2], [6]), 1, 1, 0.125)


def record(build, seed):
    d, main, startup = Inputs(seed), fluid.Program(), fluid.Program()
    startup.random_seed = seed + 1
    with fluid.unique_name.guard(), fluid.program_guard(main, startup):
        results = build(d)
    results = list(results) if isinstance(results, (list, tuple)) else [results]
    executor, place = fluid.Executor(fluid.CPUPlace()), fluid.CPUPlace()
    with fluid.scope_guard(fluid.Scope()), tempfile.TemporaryDirectory() as folder:
        executor.run(startup)
        read = {name for block in main.blocks for op in block.ops for name in op.input_arg_names}
        names = [name for name in d.arrays if name in read]
        combined = "__params__" if seed % 2 and main.all_parameters() else None
        fluid.io.save_inference_model(folder, names, results, executor, main, params_filename=combined)
        entries = {f"file:{file.name}": np.fromfile(file, np.uint8) for file in Path(folder).iterdir()}
        program, _, fetches = fluid.io.load_inference_model(folder, executor, params_filename=combined)
        feeds = {}
        for name in names:
            array, levels = d.arrays[name], d.lengths[name]
            feeds[name] = fluid.create_lod_tensor(array, levels, place) if levels else array
            entries[f"in0:{name}"] = array
            for level, lengths in enumerate(reversed(levels)):
                entries[f"in0:{name}.lod{'2' * level}"] = np.cumsum([0, *lengths])
        for i, answer in enumerate(executor.run(program, feeds, fetches, return_numpy=False)):
            entries[f"out0:{i}"] = np.array(answer)
    return {**entries, "tolerance": 1e-4, "may_refuse": ""}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "recorded")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    traceback.format_stack = list  # or Paddle writes this machine's paths into each operator
    recorded = {
        f"{build.__name__}-{number}/{key}": value
        for build in CASES
        for number in range(arguments.draws)
        for key, value in record(build, arguments.seed + number).items()
    }
    source = case_sources.Source(Path(__file__), Path(__file__).parent)
    recorded.update(case_sources.entry({build.__name__: source.hash(build.__name__) for build in CASES}))
    arguments.out.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(arguments.out / "paddle_1-legacy.npz", **recorded)
