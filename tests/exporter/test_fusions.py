"""Where a pattern becomes one operator as it is lowered, and where it must not."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import graphferry
from graphferry import ir
from graphferry.ir import ops
from support.programs import floats, run
from support.recordings import all_recordings, recording


@pytest.mark.parametrize("dialect", ["legacy", "pir"])
@pytest.mark.parametrize("name", ["deformable_attention-1", "deformable_attention-3", "mean_of_samples-1"])
def test_paddles_forms_are_fused_unless_portable(dialect, name, tmp_path):
    recorded = recording("attention", dialect, name)
    fused = onnx.load(graphferry.export(recorded.unpack(tmp_path), tmp_path / "fused").path)
    op_types = {node.op_type for node in fused.graph.node}
    assert ("DeformableAttention" in op_types, "GridSample" in op_types) == (True, False)
    assert graphferry.export(tmp_path, tmp_path / "portable", portable=True).custom_ops == ()
    recorded.check(graphferry.Session(tmp_path / "portable").run)


@pytest.mark.parametrize(
    ("sampling", "weights", "axis", "is_fused"),
    [
        ({}, (2, 1, 3, 4), 3, True),
        ({}, (4,), -1, True),
        ({}, (2, 5, 3, 4), 3, False),
        ({}, (2, 1, 3, 4), 2, False),
        ({"align_corners": 1}, (4,), 3, False),
        ({"padding_mode": "border"}, (4,), 3, False),
        ({"mode": "nearest"}, (4,), 3, False),
    ],
)
def test_only_the_same_computation_is_fused(sampling, weights, axis, is_fused, tmp_path):
    def compute(x, grid, weight):
        return ops.reduce_sum(ops.mul(weight, ops.grid_sample(x, grid, **sampling)), [axis])

    feeds = {"x": floats(2, 5, 6, 7), "grid": floats(2, 3, 4, 2), "weight": floats(*weights)}
    with ir.Program() as program:
        y = compute(*(ir.data(name, array.shape) for name, array in feeds.items()))
    assert bool(graphferry.export(program, tmp_path, outputs=[y]).custom_ops) == is_fused
    np.testing.assert_allclose(run(tmp_path, feeds)[0], compute(**feeds), atol=1e-5, strict=True)


def test_a_few_samples_of_a_large_image_are_not_worth_fusing(tmp_path):
    with ir.Program() as program:
        y = ops.reduce_mean(ops.grid_sample(ir.data("x", (1, 8, 80, 80)), ir.data("grid", (1, 5, 4, 2))), [3])
    assert graphferry.export(program, tmp_path, outputs=[y]).custom_ops == ()


@pytest.mark.parametrize("case", ["atrous", "along_time", "depthwise"])
def test_space_to_batch_around_a_convolution_becomes_its_dilation(case, tmp_path):
    recordings = all_recordings(Path(__file__).parents[1] / "tensorflow" / "recorded")
    first = next(r for r in recordings if r.file.stem == "dilation" and r.name.startswith(case))
    path = graphferry.export(**first.arguments(tmp_path), out_dir=tmp_path / "out").path
    (conv,) = (node for node in onnx.load(path).graph.node if node.op_type == "Conv")
    assert max(onnx.helper.get_node_attr_value(conv, "dilations")) > 1
