"""The corners of multiclass NMS."""

import numpy as np
import onnx_ir
import onnxruntime
import pytest
from onnx import helper
from onnx_ir.passes.common import InlinePass
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from graphferry import GraphferryError
from graphferry.custom_ops.catalog import OPS
from support.native_models import one_node_model, run, runner
from support.op_suites import SUITES
from support.op_suites.multiclass_nms import PLAIN, case, crowd, empty, polygon_crowd, region_crowd
from support.op_suites.nms_corners import CORNERS

NMS, SUITE = OPS["MulticlassNms"], SUITES["MulticlassNms"]
DYNAMIC = [("images", "boxes", None), ("images", "classes", "boxes")]


@pytest.mark.parametrize("way", ["reference", "kernel", "function"])
@pytest.mark.parametrize("name", CORNERS)
def test_corner_case_gives_paddles_answer(way, name):
    corner, labels_and_indices = CORNERS[name]
    detections, indices, _ = SUITE.expected(corner) if way == "reference" else run(way, NMS, corner)
    assert list(zip(detections[:, 0], indices[:, 0], strict=True)) == labels_and_indices


@pytest.mark.parametrize("nms_top_k", [-1, 300])
def test_kernel_sorts_long_rows_of_either_sign(nms_top_k):
    long = crowd(1, 2, 600, field=40, score_threshold=-1.0, nms_top_k=nms_top_k)
    long.inputs[1] -= 0.5
    SUITE.assert_equal(run("kernel", NMS, long), SUITE.expected(long))


@pytest.mark.parametrize("inline", [False, True])
def test_two_nodes_share_one_body(inline):
    inputs, attributes = small = crowd(2, 2, 30)
    model = one_node_model(NMS, attributes, DYNAMIC)
    twin = model.graph.node.add()
    twin.CopyFrom(model.graph.node[0])
    twin.output[:] = [f"twin_{name}" for name in NMS.outputs]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, twin.output))
    if inline:
        model = onnx_ir.to_proto(InlinePass()(onnx_ir.from_proto(model)).model)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    outputs = session.run(None, dict(zip(NMS.inputs, inputs, strict=True)))
    SUITE.assert_equal(outputs, 2 * SUITE.expected(small))


@pytest.mark.parametrize("coordinates", [0, 2, 6, 12, 40])
def test_other_numbers_of_coordinates_are_refused(coordinates):
    odd = case(np.zeros((1, 5, coordinates)), np.ones((1, 2, 5)))
    for way, error in [("kernel", InvalidArgument), ("function", GraphferryError)]:
        with pytest.raises(error, match="MulticlassNms: a box must have 4 coordinates"):
            run(way, NMS, odd)


def test_body_for_boxes_of_unknown_width_refuses_polygons():
    with pytest.raises(InvalidArgument, match="polygons need their number of coordinates"):
        run("function", NMS, polygon_crowd(4), DYNAMIC)


@pytest.mark.parametrize("way", ["kernel", "function"])
@pytest.mark.parametrize("counts", [[3, 3], [-1, 6], [2**31 - 1, 2**31 - 1]])
def test_region_counts_must_fit_the_regions(way, counts):
    regions = region_crowd([2, 3], 2)
    regions.inputs[2][:] = counts
    with pytest.raises(InvalidArgument, match="region_counts must not be negative, nor add up"):
        run(way, OPS["RegionNms"], regions)


def test_kernel_refuses_a_batch_that_padding_would_swell():
    with pytest.raises(InvalidArgument, match=r"padded to its longest image, \[5000, 1, 5000\] is too large"):
        run("kernel", OPS["RegionNms"], region_crowd([5000] + [0] * 4999, 1))


@pytest.mark.parametrize("sizes", [(2**40, 1, 0), (2, 2**40, 0)])
def test_kernel_refuses_a_vast_empty_tensor(sizes):
    with pytest.raises(InvalidArgument, match="is too large: its sizes may multiply to 16777216"):
        runner("kernel", NMS, PLAIN)(*empty(*sizes).inputs)


def test_kernel_refuses_more_scores_than_it_can_index():
    boxes, scores = np.zeros((1, 2**15, 4), np.float32), np.zeros((1, 2**15 + 1, 2**15), np.float32)
    with pytest.raises(
        InvalidArgument, match=r"scores .* multiply to 1073741824"
    ):  # The pages are never touched.
        runner("kernel", NMS, PLAIN)(boxes, scores)
