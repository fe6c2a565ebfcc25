"""`graphferry inspect`: its tables, its JSON and its exit status."""

import json

import numpy as np
import pytest

from graphferry import ir
from graphferry.inspection import page
from graphferry.inspection.families import family_of
from graphferry.inspection.weights import readable
from graphferry.ir.operator import Operator
from support.inspecting import inspect, mixed_model
from support.programs import classifier, foreign
from support.tensorflow_files import constant, node, placeholder, write_graph

NOTHING = {"tensors": 0, "elements": 0, "bytes": 0}


def summary(*arguments):
    result = inspect(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    file = tmp_path_factory.mktemp("training") / "classifier.gfp"
    classifier().program.save(file)
    return file


def test_the_json_of_format_1(tmp_path):
    graph = write_graph(tmp_path, placeholder("x", -1, 3), node("y", "Tanh", "x"), node("z", "Neg", "y"))
    assert summary(graph, "--outputs", "y") == {
        "format": 1,
        "obstacle": None,
        "tags": [],
        "tag": None,
        "signatures": [],
        "signature": None,
        "inputs": [{"name": "x:0", "dtype": "float32", "shape": [None, 3]}],
        "outputs": [{"name": "y", "dtype": "float32", "shape": [None, 3]}],
        "likely_outputs": [],
        "operators": {"forward": 2},
        "pruning": {"operators": {"forward": 1}, "inputs": [], "weights": [], "notes": []},
        "custom_ops": [],
        "unsupported": [],
        # Later releases have added these.
        "operator_types": [
            {"type": "tf.Tanh", "operators": 1, "pruned": 0},
            {"type": "tf.Neg", "operators": 1, "pruned": 1},
        ],
        "weights": {**NOTHING, "kept": NOTHING, "by_name": []},
        "size_names": {},
    }


def lines_of(*arguments):
    return {" ".join(line.split()) for line in inspect(*arguments).stdout.splitlines()}


def test_weights_are_counted_and_listed_and_sizes_keep_their_names(tmp_path):
    with ir.Program() as program:
        ids = ir.data("ids", ("batch", None), "int64")
        ir.parameter("spare", np.zeros((), "float64"))
        table = ir.parameter("table", np.zeros((1000, 8), "float16"))
        ir.ops.add(ir.ops.gather(table, ids), ir.parameter("bias", np.zeros(8, "float16")), name="y")
    program.save(tmp_path / "lookup.gfp")
    arguments = tmp_path / "lookup.gfp", "--outputs", "y"
    found = summary(*arguments)
    assert found["weights"] == {
        "tensors": 3,
        "elements": 8009,
        "bytes": 16024,
        "kept": {"tensors": 2, "elements": 8008, "bytes": 16016},
        "by_name": [
            {"name": "table", "dtype": "float16", "shape": [1000, 8], "bytes": 16000},
            {"name": "bias", "dtype": "float16", "shape": [8], "bytes": 16},
            {"name": "spare", "dtype": "float64", "shape": [], "bytes": 8},
        ],
    }
    assert found["size_names"] == {"batch": [{"input": "ids", "axis": 0}, {"output": "y", "axis": 0}]}
    assert found["outputs"][0]["shape"] == [None, None, 8]
    assert {
        "input ids int64[batch, ?]",
        "output y float16[batch, ?, 8]",
        "weights 3 8,009 16 kB",
        "weights after pruning 2 8,008 16 kB",
        "table float16[1000, 8] 16 kB",
        "onnx.Gather 1 0",
    } <= lines_of(*arguments)


def test_a_frozen_graphs_weights_are_its_arrays_of_floats(tmp_path):
    graph = write_graph(
        tmp_path,
        placeholder("x", 3),
        node("bias", "Const", dtype="type: DT_FLOAT", value=vector("FLOAT", "float_val", 1, 2, 3)),
        node("sizes", "Const", dtype="type: DT_INT32", value=vector("INT32", "int_val", 1, 3)),
        constant("two", "float_val: 2"),
        node("sum", "AddV2", "x", "bias"),
        node("twice", "Mul", "sum", "two"),
        node("y", "Reshape", "twice", "sizes"),
    )
    weights = summary(graph, "--outputs", "y")["weights"]
    assert [weight["name"] for weight in weights["by_name"]] == ["bias:0"]
    assert weights["kept"] == {"tensors": 1, "elements": 3, "bytes": 12}


def vector(dtype, field, *values):
    shape = f"tensor_shape {{ dim {{ size: {len(values)} }} }}"
    return f"tensor {{ dtype: DT_{dtype} {shape} {field}: {list(values)} }}"


def test_the_types_add_up_to_the_roles(training):
    for flags in ([], ["--outputs", "logits"]):
        found = summary(training, *flags)
        counts = [each["operators"] for each in found["operator_types"]]
        assert counts == sorted(counts, reverse=True) and sum(counts) == sum(found["operators"].values())
    pruned = sum(each["pruned"] for each in found["operator_types"])
    assert pruned == sum(found["pruning"]["operators"].values())


@pytest.mark.parametrize(
    ("size", "text"),
    [(0, "0 B"), (999, "999 B"), (1250, "1.25 kB"), (999_999, "1 MB"), (10_760_884, "10.8 MB")],
)
def test_sizes_are_rounded_to_three_digits(size, text):
    assert readable(size) == text


@pytest.mark.parametrize(
    ("family", "types"),
    {
        "convolution": "Conv conv2d_transpose DEPTHWISE_CONV_2D SeparableConv1D Conv2DBackpropInput",
        "dense": "Gemm matmul_v2 FULLY_CONNECTED Dense EinsumDense Embedding lookup_table_v2",
        "recurrent": "LSTM GRU SimpleRNN UNIDIRECTIONAL_SEQUENCE_LSTM",
        "normalization": "FusedBatchNormV3 layer_norm BatchNormalization L2_NORMALIZATION",
        "activation": "Relu6 hard_swish LOGISTIC ops.Gelu tf.nn.softmax Tanh",
        "pooling": "MaxPool pool2d AVERAGE_POOL_2D GlobalAveragePooling1D",
        "arithmetic": "AddV2 elementwise_mul tf.math.multiply ReduceMean Exp",
        "shape": "reshape2 ExpandDims STRIDED_SLICE ZeroPadding2D TensorListResize",
        "creation": "RandomStandardNormal fill_constant",
        "quantization": "DequantizeLinear DEQUANTIZE",
        "training": "Dropout relu_grad ResourceApplyAdam",
        "other": "Frobnicate ConvertThings",
    }.items(),
)
def test_every_dialects_names_tell_a_family(family, types):
    assert {family_of(Operator("any", name)) for name in types.split()} == {family}


def test_custom_ops_are_found_beside_missing_rules_and_refused_attributes(tmp_path):
    found = summary(*mixed_model(tmp_path))
    assert found["obstacle"] == "2 operators are unsupported"
    assert found["pruning"]["inputs"] == ["spare:0"]
    hashing = {"type": "tf.StringToHashBucketFast", "output": "buckets:0"}
    assert found["custom_ops"] == [{"name": "HashStrings", "has_standard_body": False, "operator": hashing}]
    missing, refused = found["unsupported"]
    assert missing["operators"] == [{"type": "tf.Frobnicate", "output": "body/odd:0"}]
    assert "--outputs buckets,body/deep/tanh:0" in missing["way_out"]
    assert "tf.Relu" in refused["cause"] and "leak" in refused["cause"]


def test_the_tables_say_the_same(tmp_path):
    result = inspect(*mixed_model(tmp_path))
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert result.exit_code == 0
    assert {
        "input x:0 float32[?, 3]",
        "forward 7 1",
        "removes these inputs: spare:0",
        "HashStrings tf.StringToHashBucketFast 1 no",
        "tf.Frobnicate has no rule",
        "at body/odd:0",
    } <= set(lines)


def test_portable_turns_a_custom_op_with_no_standard_body_into_a_problem(tmp_path):
    graph = mixed_model(tmp_path)[0]
    assert len(summary(graph, "--outputs", "buckets")["custom_ops"]) == 1
    found = summary(graph, "--outputs", "buckets", "--portable")
    assert not found["custom_ops"] and "without --portable" in found["unsupported"][0]["way_out"]


def test_a_training_program_lists_its_prediction_first(training):
    found = summary(training)
    assert "--outputs" in found["obstacle"] and found["pruning"] is None
    assert found["likely_outputs"][0] == {"name": "logits", "dtype": "float32", "shape": [None, 3]}
    chosen = summary(training, "--outputs", "logits")
    assert chosen["obstacle"] is None and chosen["pruning"]["inputs"] == ["label"]
    assert chosen["pruning"]["operators"]["backward"] == found["operators"]["backward"] > 0


def test_what_stops_pruning_is_a_finding(training):
    assert "'label' is needed" in summary(training, "--inputs", "pixels", "--outputs", "loss")["obstacle"]


def test_every_tag_and_signature_is_listed(tmp_path):
    nodes = placeholder("x", 2) + node("y", "Neg", "x")
    ends = 'inputs { key: "a" value { name: "x:0" } } outputs { key: "b" value { name: "y:0" } }'
    signatures = "".join(f'signature_def {{ key: "{key}" value {{ {ends} }} }}' for key in ("one", "two"))
    graphs = (
        f'meta_graphs {{ meta_info_def {{ tags: "{tag}" }} graph_def {{ {nodes} }} {signatures} }}\n'
        for tag in ("train", "serve")
    )
    (tmp_path / "saved_model.pbtxt").write_text("saved_model_schema_version: 1\n" + "".join(graphs))
    found = summary(tmp_path)
    assert (found["tags"], found["tag"]) == (["train", "serve"], "serve")
    assert (found["signatures"], found["signature"]) == (["one", "two"], None)
    assert "--signature" in found["obstacle"]
    assert summary(tmp_path, "--signature", "two")["outputs"][0]["name"] == "b"


@pytest.mark.parametrize(
    "flags",
    [
        ["--outputs", "pixles"],
        ["--inputs", "pixles"],
        ["--bind", "pixles=1"],
        ["--outputs", "logits", "--shape", "pixles=1,8"],
    ],
)
def test_a_misspelt_name_is_an_error(training, flags):
    result = inspect(training, *flags)
    assert result.exit_code == 1 and "Did you mean 'pixels'" in result.stderr


def test_an_unreadable_model_is_an_error_and_leaves_an_earlier_page(tmp_path):
    (tmp_path / "model.pdmodel").write_bytes(b"\xff" * 9)
    (tmp_path / "page.html").write_text("earlier")
    result = inspect(tmp_path / "model.pdmodel", "--html", tmp_path / "page.html")
    assert result.exit_code == 1 and "model.pdmodel" in result.stderr
    assert (tmp_path / "page.html").read_text() == "earlier"


def test_a_page_that_cannot_be_written_says_why(training, tmp_path, monkeypatch):
    assert "cannot write" in inspect(training, "--html", tmp_path / "missing/page.html").stderr
    monkeypatch.setattr(page, "MOST_OPERATORS", 3)
    assert "a page holds 3 at most" in inspect(training, "--html", tmp_path / "page.html").stderr
    assert not list(tmp_path.iterdir())


def test_names_stay_text_in_a_terminal_and_in_a_suggested_command(tmp_path):
    name = "[red]$(x)\x07\x1b]0;title"
    with ir.Program() as program:
        foreign(program, "Odd\x07", [ir.data(f"{name}!", (2,), "float32")], name)
        ir.ops.neg(program[name], name="y")
    program.save(tmp_path / "odd.gfp")
    output = inspect(tmp_path / "odd.gfp", "--outputs", "y").output
    assert "\x07" not in output and "\x1b" not in output
    assert r"--inputs '[red]$(x)\x07\x1b]0;title'" in output
