"""Damaged ONNX files, which are read, pruned and exported."""

import copy
import functools
import warnings

import onnx
from onnx import external_data_helper, helper, numpy_helper
from onnx.backend.test import loader

import graphferry
from support import mutation

MODELS = [
    """<ir_version: 10, opset_import: ["" : 21]>
    control (float[n, 3] x, int64 steps, bool flag) => (float[n, 3] y, float[?, n, 3] all, float[n, 3] z)
    <float[3] w = {1, 2, 3}, bool yes = {1}> {
        y, all = Loop(steps, yes, x) <body = step (int64 i, bool go, float[n, 3] v)
                                                  => (bool more, float[n, 3] next, float[n, 3] row) {
            more = Identity(go)
            next = If(flag) <then_branch = a () => (float[n, 3] t) { t = Add(v, w) },
                             else_branch = b () => (float[n, 3] e) { e = Mul(v, x) }>
            row = Relu(next)
        }>
        last, z = Scan(w, x) <num_scan_inputs = 1, scan_input_directions = [1],
            body = add (float[3] s, float[3] r) => (float[3] sum, float[3] out) {
                sum = Add(s, r)
                out = Neg(sum)
            }>
    }""",
    """<ir_version: 10, opset_import: ["" : 18, "local" : 1]>
    calls (float[2, 2] x) => (float[2, 2] y) <float[2, 2] w = {1, 2, 3, 4}> {
        y = local.Outer <slope = 0.5> (x, w)
    }
    <domain: "local", opset_import: ["" : 18, "local" : 1]>
    Outer <slope> (a, b) => (c) {
        p = MatMul(a, b)
        c = local.Inner <alpha: float = @slope> (p)
    }
    <domain: "local", opset_import: ["" : 18]>
    Inner <alpha: float = 0.1> (a) => (b) { b = LeakyRelu <alpha: float = @alpha> (a) }""",
    """<ir_version: 4, opset_import: ["" : 7]>
    old (float[1, 1, 4, 4] x) => (float[?, ?] y) <float[1, 1, 1, 2] w = {1, 2}, float[1] one = {1}> {
        c = Conv <pads = [0, 1, 0, 0], strides = [1, 1]> (x, w)
        n = BatchNormalization(c, one, one, one, one)
        u = Upsample <scales = [1.0, 1.0, 2.0, 2.0], mode = "linear"> (n)
        p = Pad <pads = [0, 0, 1, 1, 0, 0, 1, 1], value = 2.0> (u)
        s = Slice <starts = [1], ends = [9], axes = [2]> (p)
        a, b = Split <axis = 3, split = [4, 6]> (s)
        m = MaxPool <kernel_shape = [2, 2]> (b)
        d = Dropout(m)
        k = Clip <min = 0.0> (d)
        q = Squeeze <axes = [0]> (k)
        r = ReduceSum <axes = [0], keepdims = 0> (q)
        t, i = TopK <k = 2> (r)
        y = Softmax(t)
    }""",
    """<ir_version: 8, opset_import: ["" : 11, "ai.onnx.ml" : 2, "com.microsoft" : 1]>
    others (string[n] words, float[1, 1, 2, 2] x) => (int64[n] ids, float[?, ?, ?, ?] y, string[2] names)
    <float[4] scales = {1, 1, 2, 2}, float[0] none = {}, int64 zero = {0}> {
        ids = ai.onnx.ml.LabelEncoder <keys_strings = ["a", "b"], values_int64s = [1, 2]> (words)
        names = Constant <value = string[2] {"a", "b"}> ()
        g = com.microsoft.Gelu(x)
        list = SequenceConstruct(g, x)
        first = SequenceAt(list, zero)
        half = Cast <to = 10> (first)
        back = Cast <to = 1> (half)
        y = Resize <mode = "nearest"> (back, none, scales)
    }""",
    """<ir_version: 11, opset_import: ["" : 23, "graphferry" : 1]>
    new (float[1, 2, 3, 4] x, uint8[h, w, 3] picture) => (float[1, 2, 3, 4] y, uint8[?, ?, 3] small)
    <float[4] gain = {1, 2, 3, 4}, int8[4] levels = {1, 2, 3, 4}, float step = {0.5},
     int64[2] size = {2, 2}, double[2] scale = {0, 0}> {
        r = RMSNormalization(x, gain)
        a = Attention <is_causal = 1> (r, x, x)
        bias = DequantizeLinear(levels, step)
        y = Add(a, bias)
        small = graphferry.ResizePicture <method = "area"> (picture, size, scale)
    }""",
]


@functools.cache
def _parsed(text):
    return onnx.parser.parse_model(text).SerializeToString()


def _store_apart(random, model, folder):
    """Move a weight to a file of its own, or make it sparse."""
    tensor = model.graph.initializer[0]
    array = numpy_helper.to_array(tensor)
    if random.random() < 0.3:
        values = numpy_helper.from_array(array.ravel()[:1], tensor.name)
        places = helper.make_tensor("places", onnx.TensorProto.INT64, [1], [0])
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, array.shape))
        del model.graph.initializer[0]
    else:
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
        external_data_helper.set_external_data(tensor, "weights", 4, array.nbytes)
        data = bytes(4) + tensor.raw_data
        (folder / "weights").write_bytes(data if random.random() < 0.8 else mutation.in_bytes(random, data))
        tensor.ClearField("raw_data")


def export(random, folder):
    model = onnx.ModelProto.FromString(_parsed(random.choice(MODELS)))
    if random.random() < 0.4:
        _store_apart(random, model, folder)
    if random.random() < 0.8:
        data = mutation.in_message(random, model).SerializeToString()
    else:
        data = mutation.in_bytes(random, model.SerializeToString())
    (folder / "model.onnx").write_bytes(data)
    graphferry.export(graphferry.load(folder / "model.onnx"), folder / "out")


@functools.cache
def _operator_models():
    with warnings.catch_warnings(action="ignore"):
        return [test.model for test in loader.load_model_tests(kind="node") if test.model.ByteSize() < 4000]


def export_operator(random, folder):
    """Damage one of the onnx package's test models, of which each operator has some."""
    model = copy.deepcopy(random.choice(_operator_models()))
    if random.random() < 0.3:
        model.opset_import[0].version = random.randrange(7, 27)
    mutation.in_message(random, model.graph if random.random() < 0.4 else random.choice(model.graph.node))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    graphferry.export(folder / "model.onnx", folder / "out")


TARGETS = {"onnx": export, "onnx-operators": export_operator}
