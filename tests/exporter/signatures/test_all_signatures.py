"""The exported folder of format 2."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import graphferry
from graphferry import GraphferryError, ir
from graphferry.cli import main
from graphferry.exporter.onnx.reading.signatures import index_of
from graphferry.protos import tensorflow as messages
from graphferry.runtime.signature_index import MAX_SIGNATURES, Entry, SignatureIndex
from support.tensorflow_files import constant, node, placeholder, write_saved_model

SAMPLES = Path(__file__).parents[2] / "samples"
KERNEL = np.arange(80 * 64, dtype="float32").reshape(80, 64) % 7  # as record_signatures.py made it
ROWS = np.arange(160, dtype="float32").reshape(2, 80) % 3


@pytest.fixture(scope="module")
def exported(recorded, tmp_path_factory):
    return graphferry.export(recorded / "varied", tmp_path_factory.mktemp("varied"), all_signatures=True)


def call(folder, name, *, lenient=False, **feeds):
    entry = index_of(folder / "model.onnx").entries[name]
    return graphferry.Session(folder / (entry.lenient_file if lenient else entry.file)).run(feeds)


def command(*words):
    return CliRunner().invoke(main, [str(word) for word in words])


def saved_model(folder, *parts, **signatures):
    """Each signature gives one tensor, as `y`, for the placeholder `x`."""
    (first, tensor), *others = signatures.items()
    ends = {"inputs": {"x": "x:0"}, "outputs": {"y": tensor}}
    file = (
        write_saved_model(folder, placeholder("x", 2), *parts, **ends, signature=first) / "saved_model.pbtxt"
    )
    more = "".join(
        f'signature_def {{ key: "{name}" value {{ inputs {{ key: "x" value {{ name: "x:0" }} }} '
        f'outputs {{ key: "y" value {{ name: "{tensor}" }} }} }} }}'
        for name, tensor in others
    )
    file.write_text(f"{file.read_text()[:-1]}{more}}}")
    return folder


def unary(name, op):
    return node(name, op, "x", T="type: DT_FLOAT")


def test_each_signature_answers(exported):
    folder = exported.path.parent
    assert exported.signatures == ("serving_default", "count", "counted", "edges", "scaled", "serve", "twin")
    np.testing.assert_array_equal(graphferry.Session(folder).run({"x": ROWS})[0], ROWS @ KERNEL)
    np.testing.assert_array_equal(call(folder, "twin", x=ROWS)[0], ROWS @ KERNEL + 1)
    np.testing.assert_array_equal(call(folder, "twin", lenient=True, x=ROWS.ravel())[0], ROWS @ KERNEL + 1)
    assert call(folder, "count") == [5]
    assert call(folder, "counted", x=[1, 2])[0].tolist() == [2, 3]


@pytest.mark.parametrize("lenient", [False, True])
def test_outputs_may_repeat_or_be_inputs_or_constants(exported, lenient):
    answers = call(exported.path.parent, "edges", lenient=lenient, x=[1, 2], unused=[0, 0])
    assert [y.tolist() for y in answers] == [[2, 4], [2, 4], [7, 8], [1, 2], [1, 2]]


@pytest.mark.parametrize("lenient", [False, True])
def test_an_input_with_a_default_may_be_left_out(exported, lenient):
    folder = exported.path.parent
    assert call(folder, "scaled", lenient=lenient, x=[1, 2])[0].tolist() == [3, 7]
    given = {"scale": 2, "shift": np.full(5000, 10, "float32")}
    assert call(folder, "scaled", lenient=lenient, x=[1, 2], **given)[0].tolist() == [12, 14]


def test_equal_weights_and_equal_graphs_are_written_once(exported):
    entries = index_of(exported.path).entries
    assert entries["serve"].file == entries["serving_default"].file == "model.onnx"
    (data,) = exported.path.parent.glob("*.data")
    assert data.stat().st_size == KERNEL.nbytes
    for file in exported.path.parent.glob("*.onnx"):
        for tensor in onnx.load(file, load_external_data=False).graph.initializer:
            place = {entry.key: entry.value for entry in tensor.external_data}
            assert len(tensor.raw_data) < 100 or tensor.name == "shift"  # a default
            assert not place or (place["location"], int(place["offset"]) % 4096) == (data.name, 0)


def test_the_weights_of_a_branch_are_in_the_shared_file_too(tmp_path):
    kernel = np.arange(72 * 64, dtype="float32").reshape(72, 64, 1, 1) % 5
    make, tensor = onnx.helper, onnx.helper.make_tensor_value_info

    def side(*inputs):
        convolution = make.make_node("Conv", inputs, ["z"])
        return make.make_graph([convolution], "side", [], [tensor("z", 1, [1, 72, 1, 1])])

    branch = make.make_node("If", ["flag"], ["y"], then_branch=side("x", "a"), else_branch=side("x", "b"))
    weights = [onnx.numpy_helper.from_array(kernel, "a"), onnx.numpy_helper.from_array(-kernel, "b")]
    inputs = [tensor("x", 1, [1, 64, 1, 1]), tensor("flag", onnx.TensorProto.BOOL, [])]
    graph = make.make_graph([branch], "main", inputs, [tensor("y", 1, [1, 72, 1, 1])], weights)
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 21)])
    index = SignatureIndex("a", {"a": Entry(b"", "model.onnx")})
    make.set_model_props(model, {"graphferry.format": "2", "graphferry.signatures": index.as_json()})
    onnx.save(model, tmp_path / "model.onnx")
    result = graphferry.export(tmp_path / "model.onnx", tmp_path / "out", all_signatures=True)
    assert not onnx.load(result.path).graph.initializer
    assert result.path.stat().st_size < kernel.nbytes
    (y,) = graphferry.Session(result.path).run({"x": np.ones((1, 64, 1, 1), "float32"), "flag": False})
    np.testing.assert_array_equal(y.ravel(), -kernel.sum(axis=(1, 2, 3)))


def test_the_index_has_each_definition_as_it_was_saved(exported, recorded):
    (graph,) = messages.SavedModel.FromString((recorded / "varied/saved_model.pb").read_bytes()).meta_graphs
    index = index_of(exported.path)
    definitions = {name: messages.SignatureDef.FromString(e.definition) for name, e in index.entries.items()}
    assert definitions == dict(graph.signature_def)
    assert index.default == "serving_default"
    assert index.entries["__saved_model_init_op"].problem


def test_a_signature_that_cannot_be_exported_has_its_reason(exported):
    assert exported.problems.keys() == {"increase", "python", "reset"}
    assert "would depend on earlier calls: 'count:0'" in exported.problems["increase"]
    assert "it changes 'count:0' for later calls" in exported.problems["reset"]
    assert "calls Python code" in exported.problems["python"]
    assert index_of(exported.path).entries["reset"].problem == exported.problems["reset"]


def test_where_the_default_changes_a_variable_its_readers_are_refused(tmp_path):
    floats = "type: DT_FLOAT"
    parts = (
        node("v", "VariableV2", dtype=floats, shape="shape { dim { size: 2 } }"),
        constant("first", "float_val: 1", 2),
        node("start", "Assign", "v", "first", T=floats),
        node("set", "Assign", "v", "x", T=floats),
        node("sum", "AddV2", "v", "x", T=floats),
    )
    file = saved_model(tmp_path / "m", *parts, serving_default="set:0", add="sum:0") / "saved_model.pbtxt"
    start = 'collection_def { key: "legacy_init_op" value { node_list { value: "start" } } }'
    file.write_text(f"{file.read_text()[:-1]}{start}}}")
    result = graphferry.export(tmp_path / "m", tmp_path / "out", all_signatures=True)
    assert result.signatures == ("serving_default",)
    assert "it uses 'v:0', which 'serving_default' changes" in result.problems["add"]


def test_another_signature_stands_in_for_a_default_that_is_refused(tmp_path):
    parts = unary("odd", "Unheard"), unary("minus", "Neg")
    model = saved_model(tmp_path / "m", *parts, serving_default="odd:0", lost="nowhere:0", negate="minus:0")
    result = command("export", model, "-o", tmp_path / "out", "--all-signatures")
    assert result.exit_code == 0
    assert "Signatures: negate (shown above)" in result.stdout
    assert "the signature 'serving_default' is left out" in result.stderr
    index = index_of(tmp_path / "out/model.onnx")
    assert (index.default, index.entries["negate"].file) == ("serving_default", "model.onnx")
    assert index.entries["lost"].problem.startswith("cannot read saved_model.pbtxt: ")
    assert graphferry.load(tmp_path / "out").meta["signature"] == "negate"


def test_it_is_an_error_if_none_can_be_exported(tmp_path):
    model = saved_model(tmp_path / "m", unary("odd", "Unheard"), a="odd:0", b="odd:0")
    with pytest.raises(GraphferryError, match=r"(?s)none of its signatures can be exported.*'a'.*Unheard"):
        graphferry.export(model, tmp_path / "out", all_signatures=True)
    assert not (tmp_path / "out").exists()


def test_damaged_weights_fail_the_whole_export(recorded, tmp_path):
    model = shutil.copytree(recorded / "varied", tmp_path / "m")
    (data,) = model.glob("variables/*.data-*")
    data.write_bytes(data.read_bytes().replace(KERNEL.tobytes(), bytes(KERNEL.nbytes), 1))
    with pytest.raises(GraphferryError, match="fails its checksum"):
        graphferry.export(model, tmp_path / "out", all_signatures=True)


def test_a_lack_of_memory_is_no_problem_of_one_signature(tmp_path, monkeypatch):
    def try_and_mend(model, path, *others):
        if path.name != "model.onnx":
            raise GraphferryError("onnxruntime cannot load the result: std::bad_alloc")

    monkeypatch.setattr("graphferry.exporter.writing.folder.try_and_mend", try_and_mend)
    model = saved_model(tmp_path / "m", unary("minus", "Neg"), unary("size", "Abs"), a="minus:0", b="size:0")
    with pytest.raises(GraphferryError, match="bad_alloc"):
        graphferry.export(model, tmp_path / "out", all_signatures=True)


def test_a_later_export_removes_the_outdated_files_and_no_others(exported, tmp_path):
    out = shutil.copytree(exported.path.parent, tmp_path / "out")
    (out / "signature.original.onnx").touch()
    before = {file.name for file in out.iterdir()}
    model = saved_model(tmp_path / "m", unary("minus", "Neg"), unary("size", "Abs"), a="minus:0", b="size:0")
    graphferry.export(model, out, all_signatures=True)
    assert before & {file.name for file in out.iterdir()} == {"model.onnx", "signature.original.onnx"}
    assert index_of(out / "model.onnx").default is None
    with pytest.raises(GraphferryError, match="would replace its source"):
        graphferry.export(out / index_of(out / "model.onnx").entries["b"].file, out)
    graphferry.export(model, out, signature="a")
    assert {file.name for file in out.iterdir()} == {"model.onnx", "signature.original.onnx"}


def test_a_source_without_signatures_gives_a_plain_export(tmp_path):
    with ir.Program() as program:
        ir.ops.identity(ir.data("x", (2,)) + 1.0, name="y")
    for source in (program.prune(["y"]), SAMPLES / "exported-1"):
        plain = graphferry.export(source, tmp_path / "plain")
        result = graphferry.export(source, tmp_path / "all", all_signatures=True)
        assert (result.path.read_bytes(), result.signatures) == (plain.path.read_bytes(), ())


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("signature", "serve"),
        ("inputs", ["x"]),
        ("outputs", ["y"]),
        ("bind", {"x": 1}),
        ("rename", {"x": "z"}),
    ],
)
def test_options_for_one_signature_are_refused(option, value, recorded, tmp_path):
    with pytest.raises(GraphferryError, match=f"`{option}` is for the export of one signature"):
        graphferry.export(recorded / "varied", tmp_path, all_signatures=True, **{option: value})


def test_an_export_of_the_export_keeps_every_signature(exported, tmp_path):
    again = graphferry.export(exported.path.parent, tmp_path, all_signatures=True)
    assert (again.signatures, again.problems) == (exported.signatures, exported.problems)
    assert index_of(again.path).entries["serve"] == index_of(exported.path).entries["serve"]
    np.testing.assert_array_equal(call(tmp_path, "twin", lenient=True, x=ROWS.ravel())[0], ROWS @ KERNEL + 1)
    assert call(tmp_path, "scaled", x=[1, 2])[0].tolist() == [3, 7]


@pytest.mark.parametrize(("signature", "added"), [(None, 0), ("twin", 1)])
def test_one_signature_of_the_folder_becomes_a_plain_export(signature, added, exported, tmp_path):
    result = graphferry.export(exported.path.parent, tmp_path, signature=signature)
    assert {p.key: p.value for p in onnx.load(result.path).metadata_props} == {"graphferry.format": "1"}
    np.testing.assert_array_equal(graphferry.Session(tmp_path).run({"x": ROWS})[0], ROWS @ KERNEL + added)


def test_inspect_and_verify_take_a_signature(exported):
    folder = exported.path.parent
    shown = json.loads(command("inspect", folder, "--signature", "counted", "--json").stdout)
    assert shown["signature"] == "counted"
    assert set(shown["signatures"]) == {*exported.signatures, *exported.problems}
    assert "The export agrees" in command("verify", folder, "--signature", "counted").output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signature": "twim"}, "has no signature 'twim'.*'twin'"),
        ({"signature": "reset"}, "'reset' of .* was not exported: it changes"),
        ({"tag": "serve"}, "has no tags"),
    ],
)
def test_a_choice_that_the_folder_lacks_is_refused(options, message, exported):
    with pytest.raises(GraphferryError, match=message):
        graphferry.load(exported.path.parent, **options)


@pytest.mark.parametrize("read", [graphferry.load, graphferry.Session])
def test_a_later_format_is_refused(read, tmp_path):
    model = onnx.load(SAMPLES / "exported-1/model.onnx")
    onnx.helper.set_model_props(model, {"graphferry.format": "3"})
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(GraphferryError, match="format 3, and this release reads up to 2"):
        read(tmp_path)


def test_the_sample_of_format_2_still_runs():
    folder = SAMPLES / "exported-2"
    np.testing.assert_array_equal(graphferry.Session(folder).run({"x": ROWS})[0], ROWS @ KERNEL)
    (y,) = graphferry.Session(graphferry.load(folder, signature="twin")).run({"x": ROWS})
    np.testing.assert_array_equal(y, ROWS @ KERNEL + 1)
    np.testing.assert_array_equal(call(folder, "twin", lenient=True, x=ROWS.ravel())[0], y)
    assert "it changes" in index_of(folder / "model.onnx").entries["reset"].problem


def index_with(default="a", **fields):
    return json.dumps(
        {"default": default, "signatures": {"a": {"definition": "", "file": "model.onnx"} | fields}}
    )


def test_an_index_survives_its_json():
    entries = {"é": Entry(b"\xff", "model.onnx", "other.onnx"), "": Entry(b"", problem="why")}
    assert SignatureIndex.from_json(SignatureIndex("", entries).as_json()) == SignatureIndex("", entries)
    assert SignatureIndex.from_json(index_with()) == SignatureIndex("a", {"a": Entry(b"", "model.onnx")})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "damaged"),
        ("[" * 100_000, "damaged"),
        ("[]", "must have `default` and `signatures`"),
        (index_with(default=1), "must have `default`"),
        (index_with(default="b"), "its default, 'b', is not in it"),
        (index_with(file=7), "only text"),
        (index_with(file=None), "a file or else a problem"),
        (index_with(problem="why"), "a file or else a problem"),
        (index_with(file=None, problem="why"), "none of them has a file"),
        (index_with(file=None, problem="\ud800"), "surrogates"),
        (index_with(definition=None), "no definition"),
        (index_with(definition="!"), "damaged"),
        (index_with(extra=""), "unknown field"),
        *(
            (index_with(file=name), "plain name")
            for name in ("../a.onnx", "/a.onnx", "a\\b.onnx", "a.onnx\n")
        ),
        (index_with(lenient_file="a/b.onnx"), "plain name"),
        (
            SignatureIndex(None, {str(i): Entry(b"", "a.onnx") for i in range(MAX_SIGNATURES + 1)}).as_json(),
            "the limit is 1,024",
        ),
    ],
    ids=lambda text: text[-40:],
)
def test_a_damaged_index_is_refused(text, message):
    with pytest.raises(GraphferryError, match=message):
        SignatureIndex.from_json(text)
