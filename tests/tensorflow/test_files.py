"""TensorFlow's file formats, whole and damaged."""

import google_crc32c
import numpy as np
import pytest
from google.protobuf import text_format

import graphferry
from graphferry import GraphferryError
from graphferry.exporter.tensorflow.reading.sorted_table import MAGIC, masked, read_table
from graphferry.exporter.tensorflow.reading.vocabulary import read_vocabulary
from graphferry.ir.weights import StoredArray
from graphferry.protos import tensorflow as messages
from support.tensorflow_files import constant, function, node, placeholder, recording, write_graph


def value_of(graph, name="c"):
    return graphferry.Session(graphferry.load(graph)).run({}, [name])[0]


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("DT_FLOAT", "float_val: 1 float_val: -inf", np.array([1, -np.inf, -np.inf], "float32")),
        ("DT_INT8", "int_val: -2", np.full(3, -2, "int8")),
        ("DT_INT64", "", np.zeros(3, "int64")),
        ("DT_UINT64", "uint64_val: 18446744073709551615", np.full(3, 2**64 - 1, "uint64")),
        ("DT_HALF", "half_val: 15872", np.full(3, 1.5, "float16")),
        ("DT_INT16", r'tensor_content: "\001\000\377\377\000\001"', np.array([1, -1, 256], "int16")),
        ("DT_STRING", r'string_val: "a" string_val: "\303\251"', np.array(["a", "é", "é"], object)),
    ],
)
def test_constants(dtype, values, expected, tmp_path):
    np.testing.assert_array_equal(
        value_of(write_graph(tmp_path, constant("c", values, 3, dtype=dtype))), expected, strict=True
    )


def test_a_large_constant_stays_in_its_file(tmp_path):
    graph = text_format.Parse(constant("c", "", 30000) + placeholder("x", 1), messages.GraphDef())
    graph.node[0].attr["value"].tensor.tensor_content = np.arange(30000, dtype="float32").tobytes()
    (tmp_path / "frozen.pb").write_bytes(graph.SerializeToString())
    assert [type(v.weight) for v in graphferry.load(tmp_path).variables() if v.persistable] == [StoredArray]
    np.testing.assert_array_equal(value_of(tmp_path), np.arange(30000))


def call(name, callee, argument):
    floats = "list { type: DT_FLOAT }"
    return node(name, "PartitionedCall", argument, f=f'func {{ name: "{callee}" }}', Tin=floats, Tout=floats)


def doubling(levels):
    """Each function calls the next one twice."""
    calls = [
        function(f"f{i}", call("a", f"f{i + 1}", "x") + call("b", f"f{i + 1}", "a:output:0"), "b:output:0")
        for i in range(levels)
    ]
    return [placeholder("x", 1), call("y", "f0", "x"), *calls, function(f"f{levels}", "", "x")]


def nested_switches(levels):
    switches = [node(f"s{i + 1}", "Switch", f"s{i}", f"p{i}") + placeholder(f"p{i}") for i in range(levels)]
    return [placeholder("s0"), *switches, node("y", "Neg", f"s{levels}")]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (
            [constant("y", "float_val: 1", 10**6, 10**6)],
            "repeats a value over 4,000,000,000,000 bytes, and the limit",
        ),
        ([constant("y", 'tensor_content: "abc"', 1)], "has 3 bytes"),
        ([constant("y", "", -2)], "not that of a tensor"),
        (
            [
                constant("size", "int_val: 1000000", 2, dtype="DT_INT32"),
                constant("one", "float_val: 1"),
                node("y", "Fill", "size", "one"),
            ],
            "makes float32[1000000, 1000000] out of a few numbers, and the limit",
        ),
        (
            [
                placeholder("x", 1, 2, 2, 1),
                node("y", "MaxPool", "x", ksize="list { i: 2 }", strides="list { }", padding='s: "SAME"'),
            ],
            "tf.MaxPool",
        ),
        (doubling(40), "over 1,000,000 nodes, the limit"),
        (
            [placeholder("x", 1), call("y", "f", "x"), function("f", call("a", "f", "x"), "a:output:0")],
            "call themselves",
        ),
        (nested_switches(70), "nest deeper than 64"),
        ([placeholder("x", 1), call("y", "f", "x")], "'f', which its library does not have"),
        ([node("y", "Neg", "x")], "reads x:0, which the graph does not have"),
        ([node("y", "Neg", "x"), node("x", "Neg", "y")], "depends on itself"),
        ([placeholder("y"), placeholder("y")], "same name"),
        (
            [node("y", "Placeholder", shape="tensor { dtype: DT_FLOAT }")],
            "has a tensor for its attribute 'shape'",
        ),
        ([placeholder("x"), node("y", "Sub", "x")], "has 1 inputs, but Sub takes 2"),
        ([placeholder("y")[:-9]], "cut off"),
        (["node { " + "attr { value { func { " * 2000], "nest too deeply"),
        ([placeholder("x"), node("y", "Neg", "x", flavour='s: "new"')], "has the attribute flavour='new'"),
        ([placeholder("x"), node("y", "Mystery", "x")], "tf.Mystery has no rule"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_graph_is_refused_at_once(parts, message, tmp_path):
    with pytest.raises(GraphferryError) as refusal:
        graphferry.export(write_graph(tmp_path, *parts), tmp_path / "out", outputs=["y"])
    assert message in str(refusal.value)


def test_a_function_may_be_called_by_its_name(tmp_path):
    graph = write_graph(
        tmp_path,
        placeholder("x", 1),
        node("y", "flip", "x"),
        function("flip", node("n", "Neg", "x"), "n:y:0"),
    )
    assert graphferry.Session(graphferry.load(graph)).run({"x:0": [2]}) == [-2]


def test_devices_control_edges_and_collections_are_kept(tmp_path):
    program = graphferry.load(recording("variables", "trained-0").arguments(tmp_path)["source"])
    assert [v.name for v in program.collection("trainable_variables")][:3] == [
        "kernel/part_0:0",
        "kernel/part_1:0",
        "bias:0",
    ]
    assert any("CPU" in operator.meta.get("device", "") for operator in program.operators())
    assert any(operator.meta.get("after") for operator in program.operators())


@pytest.fixture
def saved(tmp_path):
    return recording("saved_models", "trainable").arguments(tmp_path)["source"]


def test_signatures_and_tags_are_listed_when_none_fits(saved, tmp_path):
    for options, message in [
        ({}, "--signature infer\n  Others: train"),
        ({"signature": "inferr"}, "no signature 'inferr'. Did you mean 'infer'?"),
        ({"tag": "gpu"}, "no graph tagged 'gpu'. Its tags, for --tag: serve"),
    ]:
        with pytest.raises(GraphferryError) as refusal:
            graphferry.export(saved, tmp_path / "out", **options)
        assert message in str(refusal.value)


def test_the_graph_for_serving_need_not_be_first(saved):
    model = messages.SavedModel.FromString((saved / "saved_model.pb").read_bytes())
    training = text_format.Parse(
        f'meta_info_def {{ tags: "train" }} graph_def {{ {placeholder("label")} }}', messages.MetaGraphDef()
    )
    model.meta_graphs.insert(0, training)
    (saved / "saved_model.pb").write_bytes(model.SerializeToString())
    assert graphferry.load(saved, signature="infer").inputs == ("x",)
    assert list(graphferry.load(saved, tag="train")) == ["label:0"]


def test_a_saved_model_may_be_text(saved, tmp_path):
    model = messages.SavedModel.FromString((saved / "saved_model.pb").read_bytes())
    (saved / "saved_model.pb").unlink()
    (saved / "saved_model.pbtxt").write_text(text_format.MessageToString(model))
    recording("saved_models", "trainable").check(
        graphferry.Session(graphferry.load(saved, signature="infer")).run
    )


def flipped(data):
    return bytes([data[0] ^ 1]) + data[1:]


DATA, INDEX = "variables/variables.data-00000-of-00001", "variables/variables.index"


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        (DATA, flipped, r"data-00000-of-00001 fails its checksum. Copy or download"),
        (DATA, lambda data: data[:10], r"data-00000-of-00001 is cut off.*Copy or download"),
        (DATA, None, r"weights are missing.*data-00000-of-00001"),
        (INDEX, flipped, r"variables.index is damaged: it fails its checksum"),
        (INDEX, lambda data: data[:-1], r"variables.index is damaged: it is cut off"),
        (INDEX, None, r"weights are missing: expected .*variables.index"),
        (
            "saved_model.pb",
            lambda data: data[: len(data) // 2],
            r"saved_model.pb: it is cut off.*Copy or download",
        ),
    ],
)
def test_a_damaged_file_is_named(saved, tmp_path, file, damage, message):
    data = (saved / file).read_bytes()
    (saved / file).unlink()
    if damage:
        (saved / file).write_bytes(damage(data))
    with pytest.raises(GraphferryError, match=message):
        graphferry.export(saved, tmp_path / "out", signature="infer")
    assert not (tmp_path / "out").exists()


def test_a_compressed_index_block():
    def block(content, compression):
        checked = content + bytes([compression])
        return checked + masked(google_crc32c.value(checked)).to_bytes(4, "little")

    one_restart = bytes([0, 0, 0, 0, 1, 0, 0, 0])
    # 24 bytes: six literal ones, ten copied from two back, then eight literal ones.
    snappy = bytes([24, 5 << 2, 0, 1, 12]) + b"kab" + bytes([6 << 2 | 1, 2, 7 << 2]) + one_restart
    index = bytes([0, 1, 2]) + b"z" + bytes([0, len(snappy)]) + one_restart
    footer = bytes([0, 0, len(snappy) + 5, len(index)]).ljust(40, b"\0") + MAGIC
    assert read_table(block(snappy, 1) + block(index, 0) + footer) == {b"k": b"ab" * 6}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "'words.txt', is missing"),
        ("red\n\ngreen\n", "line 2 of"),
        ("red\nred\n", "gives the key 'red' two values"),
    ],
)
def test_a_bad_vocabulary_matters_only_to_the_outputs_that_read_it(content, message, tmp_path):
    saved = recording("saved_models", "tables").arguments(tmp_path)["source"]
    (saved / "assets" / "words.txt").unlink()
    if content:
        (saved / "assets" / "words.txt").write_text(content)
    assert graphferry.load(saved).prune(["learned"]).inputs == ("words",)
    with pytest.raises(GraphferryError, match=message):
        graphferry.load(saved).prune(["known"])


def test_a_vocabularys_delimiter_may_be_any_byte(tmp_path):
    (tmp_path / "words.txt").write_bytes(b"red\xa77\ngreen\xa79\n")
    layout = {"key_index": 0, "value_index": 1, "delimiter": b"\xa7"}
    keys, values = read_vocabulary(tmp_path, "words.txt", np.dtype(object), np.dtype("int64"), layout)
    assert (keys.tolist(), values.tolist()) == (["red", "green"], [7, 9])


def graph_with_string(folder, literal, comment=b""):
    file = write_graph(folder, "\n", constant("c", "string_val: @", dtype="DT_STRING"))
    file.write_bytes(file.read_bytes().replace(b"@", literal).rstrip() + comment)
    return file


@pytest.mark.parametrize("literal", [b'"caf\xe9"', b"'#\xe9'", b'"\\"#\xe9"'])
def test_a_text_graph_with_a_byte_that_is_not_utf_8_is_refused(literal, tmp_path):
    with pytest.raises(GraphferryError, match=r"line 2 has the byte 0xe9, which is not UTF-8.*\\351"):
        graphferry.load(graph_with_string(tmp_path, literal))


def test_a_misspelt_field_of_a_node_is_refused(tmp_path):
    graph = write_graph(tmp_path, placeholder("x"), constant("c", "float_value: 2"))
    with pytest.raises(GraphferryError, match=r'2:\d+ .* has no field named "float_value"'):
        graphferry.load(graph)
    write_graph(tmp_path, constant("c", "version_number: 0 float_val: 2"), "debug_info { files: 'a' }")
    assert graphferry.Session(graphferry.load(graph).prune(["c"])).run({}) == [2]


@pytest.mark.parametrize("line_end", [b"\r", b"\r\n"])
def test_a_comment_ends_with_any_line_end(line_end, tmp_path):
    file = write_graph(tmp_path, "# a comment\n", constant("c", "float_val: 2"))
    file.write_bytes(file.read_bytes().replace(b"\n", line_end))
    assert graphferry.Session(graphferry.load(file).prune(["c"])).run({}) == [2]


def test_a_text_graph_in_damaged_utf_16_is_refused(tmp_path):
    file = graph_with_string(tmp_path, b'"?"')
    file.write_bytes(file.read_text().replace("?", "\ud800").encode("utf-16", "surrogatepass"))
    with pytest.raises(GraphferryError, match="cut off or damaged"):
        graphferry.load(file)


@pytest.mark.parametrize(
    ("literal", "expected"), [(rb'"caf\351"', b"caf\xe9"), ('"é # 中\'"'.encode(), "é # 中'")]
)
def test_a_text_graphs_strings_are_exact_whatever_its_comments_hold(literal, expected, tmp_path):
    assert value_of(graph_with_string(tmp_path, literal, comment=b' # "caf\xe9')).item() == expected


def test_a_vocabulary_is_never_read_from_outside_the_models_folder(tmp_path):
    given = recording("variables", "vocabulary-1").arguments(tmp_path / "model")
    (tmp_path / "model" / "words.txt").rename(tmp_path / "ds.txt")
    given["source"].write_bytes(given["source"].read_bytes().replace(b"words.txt", b"../ds.txt"))
    with pytest.raises(GraphferryError, match=r"'ds\.txt', is missing"):
        graphferry.export(**given, out_dir=tmp_path / "out")


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("", None),
        ("versions { producer: 21 }", None),
        ("versions { producer: 22 }", ()),
        (placeholder("only_later_releases_write_this", -1, 3), ()),
    ],
)
def test_an_empty_shape_is_unknown_in_early_graphs(more, expected, tmp_path):
    graph = write_graph(tmp_path, placeholder("x"), node("y", "Neg", "x"), more)
    assert graphferry.load(graph)["x:0"].type.shape == expected


@pytest.mark.parametrize(
    ("op_type", "attribute", "operand", "message"),
    [
        ("XlaReduce", "reducer", constant("c", ""), r"combines values by Neg\(0\), which is not their sum"),
        ("XlaVariadicSort", "comparator", constant("c", "", dtype="DT_INT32"), r"compares by Neg\(0\)"),
    ],
    ids=["reduce", "sort"],
)
def test_xla_with_an_unusual_function_is_refused(op_type, attribute, operand, message, tmp_path):
    attributes = {attribute: 'func { name: "f" }', "T": "list { type: DT_FLOAT }"}
    if op_type == "XlaReduce":
        attributes |= {"T": "type: DT_FLOAT", "dimensions_to_reduce": "list { i: 0 }"}
    negating = function("f", node("minus", "Neg", "x"), "minus:y:0")
    graph = write_graph(
        tmp_path, placeholder("x", 2), operand, node("y", op_type, "x", "c", **attributes), negating
    )
    with pytest.raises(GraphferryError, match=message):
        graphferry.export(graph, tmp_path / "out")
