"""What recorded answers cannot show of the string and sparse rules: errors, limits and portability."""

from pathlib import Path

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError
from graphferry.exporter.composites.text import regex
from graphferry.runtime.runner import Runner
from support.recordings import Recording

RECORDED = Path(__file__).parent / "recorded"
TYPES = {"object": "DT_STRING", "int32": "DT_INT32", "int64": "DT_INT64", "float32": "DT_FLOAT"}


def text(value):
    return np.array(value, object)


def run_one(folder, op_type, inputs, **attributes):
    """Export and run one operator, whose attributes are in protobuf's text format."""

    def node(name, op, sources, attributes):
        fields = [f'input: "{source}"' for source in sources]
        fields += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items()]
        return f'node {{ name: "{name}" op: "{op}" {" ".join(fields)} }}\n'

    feeds = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs)}
    graph = node("y", op_type, feeds, attributes)
    for name, x in feeds.items():
        shape = " ".join(f"dim {{ size: {size} }}" for size in x.shape)
        graph += node(
            name,
            "Placeholder",
            [],
            {"dtype": f"type: {TYPES[x.dtype.name]}", "shape": f"shape {{ {shape} }}"},
        )
    (folder / "model.pbtxt").write_text(graph)
    graphferry.export(folder / "model.pbtxt", folder / "out", inputs=list(feeds), outputs=["y"])
    return graphferry.Session(folder / "out").run(feeds)[0]


AGE = {  # one required feature, of two floats
    "num_sparse": "i: 0",
    "sparse_keys": "list {}",
    "sparse_types": "list {}",
    "dense_keys": 'list { s: "age" }',
    "Tdense": "list { type: DT_FLOAT }",
    "dense_shapes": "list { shape { dim { size: 2 } } }",
}
ONE_FLOAT = b"\n\x11\n\x0f\n\x03age\x12\x08\x12\x06\n\x04\x00\x00\x80?"
ONE_INTEGER = b"\n\x0e\n\x0c\n\x03age\x12\x05\x1a\x03\n\x01\x07"
FLOATS = {"T": "type: DT_FLOAT", "Tindices": "type: DT_INT64"}
NONE, ONE, TWO = (np.ones(shape, "float32") for shape in (0, (), 2))


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("ParseSingleExample", [text(""), NONE], AGE, "'age' is required"),
        ("ParseSingleExample", [text(ONE_FLOAT), NONE], AGE, "'age' must have 2 values"),
        ("ParseSingleExample", [text(ONE_INTEGER), NONE], AGE, "'age' must be a float_list"),
        ("ParseSingleExample", [text(ONE_FLOAT[:-1]), NONE], AGE, "ends in the middle of a field"),
        ("ParseSingleExample", [text("not a record"), NONE], AGE, "not a protobuf message"),
        ("Substr", [text(["abc"]), 4, 1], {"T": "type: DT_INT64"}, "pos lies outside its string"),
        ("StringToNumber", [text(["1.5x"])], {}, "'1.5x' is not a number"),
        ("StringToNumber", [text(["2147483648"])], {"out_type": "type: DT_INT32"}, "does not fit int32"),
        ("DecodeBase64", [text(["YW+/"])], {}, "not web-safe base64"),
        ("DecodeRaw", [text(["ab", "c"])], {"out_type": "type: DT_UINT8"}, "must have one length"),
        (
            "DecodeCSV",
            [text(["1,2"]), NONE],
            {"OUT_TYPE": "list { type: DT_FLOAT }"},
            "expected 1 fields in '1,2'",
        ),
        ("DecodeCSV", [text(['""']), NONE], {"OUT_TYPE": "list { type: DT_FLOAT }"}, "field 0 is required"),
        (
            "UnicodeTranscode",
            [text([b"\xff"])],
            {"input_encoding": 's: "UTF-8"', "output_encoding": 's: "UTF-8"', "errors": 's: "strict"'},
            "not valid UTF-8",
        ),
        ("SparseToDense", [[[0, 2], [1, 0]], [2, 2], TWO, ONE], FLOATS, "outside the dense shape"),
        ("SparseToDense", [[[-1], [0]], [2], TWO, ONE], FLOATS, "outside the dense shape"),
        ("SparseToDense", [[[1], [1]], [2], TWO, ONE], FLOATS, "out of order or repeated"),
        ("SparseReshape", [[[0, 1]], [2, 3], [4, -1]], {}, "another number of elements"),
        (
            "RaggedTensorToSparse",
            [[0, 2, 1, 2], TWO],
            {"RAGGED_RANK": "i: 1", "T": FLOATS["T"]},
            "never fall",
        ),
        # These are refused at export.
        ("UnicodeDecode", [text(["a"])], {"input_encoding": 's: "Shift-JIS"'}, "Only UTF-8 is read"),
        ("RegexFullMatch", [text(["a"]), text("a")], {}, "needs a constant `pattern`"),
        ("StaticRegexFullMatch", [text(["a"])], {"pattern": 's: "(?=a)"'}, "RE2 does not accept"),
        (
            "StaticRegexReplace",
            [text(["a"])],
            {"pattern": 's: "(a*)+"', "rewrite": 's: ""'},
            "can match nothing",
        ),
        (
            "StaticRegexReplace",
            [text(["a"])],
            {"pattern": 's: "a"', "rewrite": r's: "\\n"'},
            "neither a digit",
        ),
    ],
)
def test_what_has_no_answer_is_an_error_that_says_why(op_type, inputs, attributes, message, tmp_path):
    with pytest.raises(GraphferryError, match=message):
        run_one(tmp_path, op_type, inputs, **attributes)


def test_a_deeply_nested_pattern_needs_no_recursion():
    assert regex.compiled("(" * 990 + "a" + ")" * 990).groups == 990


@pytest.mark.parametrize(
    ("family", "case"), [("strings", "portable-0"), ("strings", "portable-1"), ("features", "lookups-1")]
)
def test_portable_exports_run_on_stock_onnxruntime(family, case, tmp_path):
    recording = Recording(RECORDED / f"{family}.npz", case)
    result = graphferry.export(**recording.arguments(tmp_path), out_dir=tmp_path / "out", portable=True)
    stock = Runner(result.path)
    recording.check(lambda feeds: stock.run(None, feeds))
