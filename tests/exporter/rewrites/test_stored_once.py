"""A large weight or vocabulary is in the file once, however many nodes read it."""

import functools

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import graphferry
from graphferry.exporter.rewrites import speed_up
from graphferry.exporter.rewrites.constants import joined
from graphferry.exporter.writing.shared_weights import SharedWeights
from graphferry.ir import ops
from support.rewriting import Sketch, rewritten


def large_weights(build):
    sizes = []

    def change(model):
        speed_up(model)
        sizes.extend(value.const_value.size for value in model.graph.initializers.values())

    counts = rewritten(build, change=change)
    return [size for size in sizes if size > 4096], counts


def test_copies_of_a_weight_and_what_is_folded_from_them_are_stored_once():
    def build(sketch):
        table = sketch.floats(70, 80)
        return [sketch.input(2, 80) @ ops.transpose(sketch.weight(table.copy()) * 2) for _ in range(4)]

    assert large_weights(build) == ([5600], {"MatMul": 4})


def test_a_copy_that_each_reader_scales_is_not_folded_for_each():
    def build(sketch):
        table = sketch.floats(70, 80)
        return [(sketch.input(2, 70) @ sketch.weight(table.copy())) * sketch.normal(80) for _ in range(4)]

    assert large_weights(build)[0] == [5600]


def test_weights_that_differ_only_in_the_last_sign_of_a_zero_stay_apart():
    def build(sketch):
        tables = np.zeros((2, 70, 80), "float32")
        tables[1, -1, -1] = -0.0
        return [sketch.input(70, 80, unknown=()) / sketch.weight(table) for table in tables]

    assert large_weights(build)[0] == [5600, 5600]


def test_a_graph_that_reads_merged_tables_one_by_one_shares_their_bytes(tmp_path):
    tables = [Sketch(seed).floats(700 + seed, 3) for seed in range(3)]
    shared = SharedWeights(tmp_path / "data")
    shared.offset_of(joined(tables), int)
    offsets = [shared.offset_of(table.copy(), int) for table in tables]
    stored = shared.path.read_bytes()
    assert len(stored) == sum(table.nbytes for table in tables)
    for table, offset in zip(tables, offsets, strict=True):
        assert stored[offset : offset + table.nbytes] == table.tobytes()


def lookups_in(folder, vocabularies):
    """Save a model that looks `x` up in the first vocabulary, what it finds in the second, and so on."""
    nodes = [
        helper.make_node(
            "LabelEncoder",
            [f"y{i - 1}" if i else "x"],
            [f"y{i}"],
            domain="ai.onnx.ml",
            keys_int64s=range(len(values)),
            values_int64s=values,
        )
        for i, values in enumerate(vocabularies)
    ]
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.INT64, [None])
        for name in ("x", *nodes[-1].output)
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 4)]
    model = helper.make_model(helper.make_graph(nodes, "g", [x], [y]), opset_imports=opsets, ir_version=10)
    onnx.save(model, folder / "source.onnx")
    return folder / "source.onnx"


@pytest.mark.parametrize(("options", "copies"), [({}, 2), ({"opset": 13}, 2), ({"portable": True}, 5)])
def test_a_vocabulary_is_stored_once(tmp_path, options, copies):
    first, second = (np.random.default_rng(seed).permutation(6000) for seed in (0, 1))
    vocabularies = [first, first, second, first, first]
    source = lookups_in(tmp_path, [values.tolist() for values in vocabularies])
    path = graphferry.export(source, tmp_path / "out", check=False, **options).path
    assert round(5 * path.stat().st_size / source.stat().st_size) == copies
    x = np.array([0, 17, 5999])
    (y,) = onnxruntime.InferenceSession(path).run(None, {"x": x})
    np.testing.assert_array_equal(y, functools.reduce(lambda keys, values: values[keys], vocabularies, x))
