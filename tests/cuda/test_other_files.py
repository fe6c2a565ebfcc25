"""What onnxruntime takes from other tools' files opens on a GPU too, and means the same there."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from graphferry.runtime.cuda import graphs
from graphferry.runtime.cuda.checks import add_checks
from graphferry.runtime.cuda.preparing import prepare
from graphferry.runtime.errors import InputsRejected
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner

ON_CUDA = Options(device="cuda")
X = {"x": np.array([[1, -2], [3, 4]], "float32")}
ML = '"": 18, "ai.onnx.ml": 3'


def parsed(text, opsets='"": 21', **stored):
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> {text}")
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in stored.items())
    return model


def sparse_weights():
    model = parsed("g (float[N, 2] x) => (float[N, 2] y) { a = MatMul(x, w) y = MatMul(a, v) }")
    values = numpy_helper.from_array(np.array([2, 3], "float32"), "w")
    flat, by_axis = (
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(places)), [2, 2])
        for places in ([1, 3], [[0, 0], [1, 0]])
    )
    model.graph.sparse_initializer.append(flat)
    model.graph.node.insert(0, helper.make_node("Constant", [], ["v"], sparse_value=by_axis))
    return model, X


def maps():
    text = """g (map(string, float) x) => (seq(map(int64, float)) y) {
        a = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x)
        b = Softmax(a)
        y = ai.onnx.ml.ZipMap <classlabels_int64s = [4, 5]> (b)
    }"""
    return parsed(text, ML), {"x": {"a": 1.0}}


def binary_keys():
    text = "g (string[N] x) => (int64[N] y) { y = ai.onnx.ml.LabelEncoder <values_int64s = [1, 2]> (x) }"
    model = parsed(text, ML)
    model.graph.node[0].attribute.append(helper.make_attribute("keys_strings", ["é".encode(), b"\xe9"]))
    return model, {"x": np.array(["é", "a"], object)}


def names_in_latin_1():
    model = parsed("g (float[N, 2] x) => (float[N, 2] y) { y = Neg(x) }")
    model.graph.node[0].name = model.graph.node[0].doc_string = "QQ"
    return onnx.ModelProto.FromString(model.SerializeToString().replace(b"QQ", b"\xe9\xe9")), X


def functions():
    """onnxruntime prefers its own Gelu."""
    text = """g (float[N, 2] x) => (float[N, 2] y) { a = mine.Old(x) y = com.microsoft.Gelu(a) }
        <domain: "mine", opset_import: ["": 17]> Old (x) => (y) { y = Neg(x) }
        <domain: "com.microsoft", opset_import: ["": 18]> Gelu (x) => (y) { y = Abs(x) }"""
    return parsed(text, '"": 18, "mine": 1, "com.microsoft": 1'), X


def strings_without_their_opsets():
    text = """g (int64[N] x) => (int64 y) {
        a = Cast <to = 8> (x)
        b = ai.onnx.ml.LabelEncoder <keys_strings = ["1"], values_strings = ["b"]> (a)
        y = Size(b)
    }"""
    return parsed(text, '"ai.onnx": 18'), {"x": np.array([1])}


def strings_from_a_constant(declaration, ir_version):
    text = f"""g (int64[N] x) => (int64 y) {declaration} {{
        a = Add(one, x)
        b = Cast <to = 8> (a)
        y = Size(b)
    }}"""
    model = parsed(text, '"": 9', one=np.array([1]))
    model.ir_version = ir_version
    return model, {"x": np.array([1])}


def narrow_weights(dtype, blocks):
    text = f"""g (float[N, 2] x, bool c) => (float[] y) {{
        y = If(c) <then_branch = t () => (float[] a) {{
            w = DequantizeLinear <block_size = {blocks}> (q, scale)
            a = MatMul(x, w)
        }}, else_branch = e () => (float[] b) {{ b = Neg(x) }}>
    }}"""
    scale = np.ones((2, 2) if blocks else (), "float32")
    return parsed(text, q=np.ones((2, 4096), dtype), scale=scale), X | {"c": np.array(True)}


def old_sequence():
    text = "g (seq(float[N, 2]) s, float[N, 2] x) => (seq(float[N, 2]) y) { y = SequenceInsert(s, x) }"
    return parsed(text, '"": 11'), X | {"s": [X["x"]]}


def old_gather(opset):
    text = "g (float[N, 2] x, int64[1] i) => (float[1, 2] y) { a = Neg(x) y = Gather(a, i) }"
    return parsed(text, f'"": {opset}'), X | {"i": np.array([1])}


def attention_scores():
    text = """g (float[1, 1, 2, 8] x) => (float[1, 1, 2, 8] y, float[1, 1, 2, 2] scores) {
        y, "", "", scores = Attention <qk_matmul_output_mode = 3> (x, x, x)
    }"""
    return parsed(text, '"": 23'), {"x": np.ones((1, 1, 2, 8), "float32")}


def optional_input():
    text = """g (optional(float[2]) o, float[N, 2] x) => (bool has, float[N, 2] y) {
        has = OptionalHasElement(o)
        a = Sin(x) b = Cos(a) c = Sin(b) d = Cos(c) e = Sin(d) f = Cos(e) g = Sin(f) h = Cos(g) i = Sin(h)
        y = Cos(i)
    }"""
    return parsed(text), X


CASES = {
    "optional input": optional_input(),
    "sparse weights": sparse_weights(),
    "maps": maps(),
    "binary keys": binary_keys(),
    "latin-1": names_in_latin_1(),
    "functions": functions(),
    "no opsets": strings_without_their_opsets(),
    "stale constant": strings_from_a_constant("<int64[7] one>", 10),
    "undeclared constant": strings_from_a_constant("", 3),
    "int4": narrow_weights(ml_dtypes.int4, 0),
    "float8": narrow_weights(ml_dtypes.float8_e4m3fn, 2048),
    "old sequence": old_sequence(),
    "opset 6": old_gather(6),
    "opset 7": old_gather(7),
    "attention scores": attention_scores(),
}


@pytest.mark.on_gpu
def test_files_open_on_a_gpu_and_keep_their_answers():
    for name, (model, feeds) in CASES.items():
        source = model.SerializeToString()
        on_cpu, on_gpu = Runner(source), Runner(source, ON_CUDA)
        assert on_gpu.interface == on_cpu.interface, name
        on_gpu.run(None, feeds)
        prepared = Runner(graphs.serialized(prepare(source, ON_CUDA).model))
        np.testing.assert_equal(prepared.run(None, feeds), on_cpu.run(None, feeds), name)


def test_a_size_that_a_run_may_replace_is_not_taken_for_sure():
    text = """g (float[6] x, int64[2] shape) => (float[] y) <int64[2] shape = {6, 1}, int64 last = {5}> {
        rows = Reshape(x, shape)
        y = Gather(rows, last)
    }"""
    model = graphs.read(parsed(text).SerializeToString())
    add_checks(model)
    with pytest.raises(InputsRejected, match="idx=5"):
        Runner(graphs.serialized(model)).run(None, {"x": np.ones(6, "float32"), "shape": np.array([1, 6])})
    assert sum(node.op_type == "Gather" for node in model.graph) > 1  # its probe


def test_large_weights_are_written_whole():
    weights = np.random.default_rng(0).random((2, 5000), "float32")
    model = parsed("g (float[N, 2] x) => (float[N, 5000] y) { y = MatMul(x, w) }", w=weights)
    read = graphs.read(model.SerializeToString())
    assert graphs.without_weights(read).ByteSize() < 1000
    assert onnx.ModelProto.FromString(graphs.serialized(read)).graph.initializer == model.graph.initializer


def test_omitted_results_and_names_stay_omitted():
    model = parsed('g (float[N, 2] x) => (float[N, 2] y) { y, "", spread = LayerNormalization(x, x) }')
    (node,) = onnx.ModelProto.FromString(graphs.serialized(graphs.read(model.SerializeToString()))).graph.node
    assert (node.name, node.output) == ("", ["y", "", "spread"])
