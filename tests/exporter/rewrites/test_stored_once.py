"""A large weight or vocabulary is in the file once, however many nodes read it."""

import numpy as np

from graphferry.exporter.rewrites import speed_up
from graphferry.ir import ops
from support.rewriting import rewritten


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
