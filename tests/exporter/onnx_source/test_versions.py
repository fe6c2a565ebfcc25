"""Operators whose meaning or operands differ from opset 21's."""

import numpy as np
import onnx
import pytest

import graphferry
from graphferry import GraphferryError
from graphferry.exporter.onnx import dialects, rules  # noqa: F401
from graphferry.exporter.onnx.dialects import NEWEST_OPSET, OLDEST_OPSET, Versioned
from graphferry.exporter.onnx.reading.control_flow import READERS
from support.onnx_models import assert_export_agrees, floats, written

CONSTANTS = """
    float[4] c = {1, 2, 3, 4}, float[2] pair = {2, 3}, float[0] none = {}, int64[4] sizes = {2, 4, 5, 4},
    float[4] up = {1, 1, 2, 1.5}, float[4] mixed = {1, 1, 1.7, 0.6}, float[1, 4] box = {0.5, 0.5, 4, 2},
    int64[1] zero = {0}, int64[1] last = {-1}, int64[1] most = {9223372036854775807}, float one = {1}"""


@pytest.mark.parametrize(
    ("opset", "nodes"),
    [
        (7, "y = Softmax(x)"),
        (11, "y = LogSoftmax <axis = -2> (x)"),
        (12, "y = Hardmax <axis = 2> (x)"),
        (7, "y = Clip <min = -0.5> (x)"),
        (7, "y = Pad <pads = [0, 0, 1, 0, 0, 0, 2, -1], value = 3.0> (x)"),
        (9, "y = Slice <starts = [1], ends = [100], axes = [3]> (x)"),
        (13, "y = Slice(x, last, most, zero, last)"),
        (11, "t = Unsqueeze <axes = [-1, 0]> (x)  y = Squeeze(t)"),
        (9, "y, i = TopK <k = 2, axis = 1> (x)"),
        (11, "a, y = Split <axis = 1, split = [1, 3]> (x)"),
        (13, "a, y = Split <axis = 1> (x)"),
        (12, "t = ReduceMax <axes = [1]> (x)  y = ReduceSum <keepdims = 0> (t)"),
        (7, "y = Dropout <ratio = 0.9> (x)"),
        (7, 'y = Upsample <scales = [1.0, 1.0, 2.0, 3.0], mode = "linear"> (x)'),
        (9, "y = Upsample(x, up)"),
        (10, "y = Resize(x, mixed)"),
        (10, 'y = Resize <mode = "linear"> (x, mixed)'),
        (11, "y = Resize(x, none, none, sizes)"),
        (
            11,
            """y = Resize <coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "floor">
            (x, none, mixed)""",
        ),
        (10, "y = RoiAlign <output_height = 2, output_width = 2> (x, box, zero)"),
        (
            16,
            'h = Gather <axis = 3> (x, two)  y = GridSample <mode = "bicubic"> (x, h)',
        ),
        (17, "h = Gather <axis = 3> (x, two)  y = DFT(h)"),
        (17, "r = Flatten(x)  h = Gather(two, zero)  n = Squeeze(h)  k = Add(n, n)  y = STFT(r, k, c)"),
        (9, "y = BatchNormalization <epsilon = 0.5> (x, c, c, c, c)"),
        (
            7,
            """m = ReduceMean <axes = [0], keepdims = 0> (x)  v = Abs(m)
            y = BatchNormalization <spatial = 0> (x, m, v, m, v)""",
        ),
        (15, "a = Neg(c)  b = Abs(c)  y, m, v = BatchNormalization <training_mode = 1> (x, c, c, a, b)"),
        (11, "m = ReduceMean <axes = [0, 1, 2], keepdims = 0> (x)  y = LayerNormalization(x, m)"),
        (14, "m = ReduceMean <axes = [0, 1, 2], keepdims = 0> (x)  y = SimplifiedLayerNormalization(x, m)"),
        (7, "t = Affine <alpha = 2.0, beta = 1.0> (x)  y = ThresholdedRelu <alpha = 0.5> (t)"),
        (23, "y = Attention <is_causal = 1> (x, x, x)"),
        (24, "y = Swish(x)"),
    ],
)
def test_an_operator_keeps_the_meaning_of_its_opset(opset, nodes, tmp_path):
    text = f"g (float[?, 4, ?, ?] x) => (float[] y) <{CONSTANTS}, int64[2] two = {{2, 0}}> {{ {nodes} }}"
    assert_export_agrees(written(tmp_path, text, opset), {"x": floats(2, 4, 3, 5)})


def test_group_normalization_18_has_a_scale_for_each_group(tmp_path):
    node = "y = GroupNormalization <num_groups = 2> (x, pair, pair)"
    text = f"g (float[2, 4, 3] x) => (float[] y) <{CONSTANTS}> {{ {node} }}"
    x = floats(2, 4, 3)
    groups, pair = x.reshape(2, 2, 6), np.array([[2], [3]])
    normalized = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    (y,) = graphferry.Session(graphferry.load(written(tmp_path, text, 18))).run({"x": x})
    np.testing.assert_allclose(y, (normalized * pair + pair).reshape(x.shape), atol=1e-4)


@pytest.mark.parametrize(
    ("opset", "nodes", "message"),
    [
        (6, "y = Add(x, x)", "onnx@6.Add is as it was before opset 7"),
        (
            9,
            "y, a, b, d, e = BatchNormalization(x, c, c, c, c)",
            "BatchNormalization has the outputs of training",
        ),
        (10, "t, m = Dropout(x)  y = Cast <to = 1> (m)", "Dropout has its output 1 read"),
        (13, "y = Invented(x)", "Invented has no form in opset 21"),
        (25, "t = Cast <to = 26> (x)  y = Cast <to = 1> (t)", "onnx@25.Cast.*int2"),
    ],
)
def test_what_opset_21_cannot_say_is_refused_by_name(opset, nodes, message, tmp_path):
    file = written(tmp_path, f"g (float[2, 4] x) => (float[] y) <{CONSTANTS}> {{ {nodes} }}", opset)
    program = graphferry.load(file)
    with pytest.raises(GraphferryError, match=message):
        graphferry.export(program, tmp_path / "out")


def test_no_version_whose_signature_differs_is_taken_for_that_of_opset_21():
    def defaults(schema):
        return {name: attribute.default_value for name, attribute in schema.attributes.items()}

    taken_alike, gained = [], set()
    for schema in onnx.defs.get_all_schemas_with_history():
        versions = range(OLDEST_OPSET, NEWEST_OPSET + 1)
        found = (dialects.schema_in(Versioned("", version), schema.name) for version in versions)
        is_read = any(other and other.since_version == schema.since_version for other in found)
        if (
            is_read
            and not schema.domain
            and schema.name not in READERS
            and dialects.keeps_its_meaning(schema)
        ):
            taken_alike.append(schema)
    for schema in taken_alike:
        own = dialects.schema_in(Versioned("", 21), schema.name)
        assert defaults(schema).items() <= defaults(own).items(), (schema.name, schema.since_version)
        assert own.min_input <= schema.min_input and schema.max_input <= own.max_input and not own.deprecated
        gained |= {f"{schema.name}.{name}" for name in own.attributes.keys() - schema.attributes.keys()}
    # The default of each of these means what the operator did without it.
    assert gained == set(
        """ArgMax.select_last_index ArgMin.select_last_index AveragePool.ceil_mode AveragePool.dilations
        Cast.saturate CastLike.saturate Constant.sparse_value Constant.value_float Constant.value_floats
        Constant.value_int Constant.value_ints Constant.value_string Constant.value_strings DepthToSpace.mode
        GRU.layout GatherND.batch_dims LSTM.layout LpPool.ceil_mode LpPool.dilations MaxPool.ceil_mode
        MaxPool.dilations MaxPool.storage_order QuantizeLinear.axis QuantizeLinear.block_size
        QuantizeLinear.output_dtype QuantizeLinear.saturate RNN.layout Reshape.allowzero
        ScatterElements.reduction ScatterND.reduction Shape.end Shape.start
        TopK.largest TopK.sorted""".split()
    )


def test_a_dilated_pool_pads_for_its_whole_window(tmp_path):
    node = 'y = AveragePool <kernel_shape = [2], dilations = [2], auto_pad = "SAME_UPPER"> (x)'
    program = graphferry.load(written(tmp_path, f"g (float[1, 1, n] x) => (float[] y) {{ {node} }}"))
    assert graphferry.Session(program).run({"x": [[[1, 2, 4, 8]]]})[0].tolist() == [[[2, 2.5, 5, 4]]]


def test_float16_is_rounded_where_onnxruntime_rounds_it(tmp_path):
    text = "g (float16[2] x, float16[2] z) => (float16[2] y) { t = Add(x, z)  y = Sub(t, x) }"
    assert_export_agrees(written(tmp_path, text), {"x": np.float16([2048, 1]), "z": np.float16([0.5, 1e-4])})


def test_small_quantized_weights_stay_integers(tmp_path):
    text = """g (float[2, 2] x) => (float[] y) <int8[2, 2] w = {1, 2, 3, 4}, float step = {0.5}>
        { v = DequantizeLinear(w, step)  y = MatMul(x, v) }"""
    exported = assert_export_agrees(written(tmp_path, text, 13), {"x": floats(2, 2)})
    assert "DequantizeLinear" in {node.op_type for node in onnx.load(exported.path).graph.node}
