"""What the reader makes of whole files: state, signatures, quantization, and what it refuses."""

import json
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from flatbuffers import flexbuffers

import graphferry
from graphferry import GraphferryError, ir
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.lowering import Value
from graphferry.exporter.lowering.rules import Rule
from graphferry.exporter.tflite.reading import writer
from graphferry.protos.tensorflow import SignatureDef
from graphferry.runtime.signature_index import SignatureIndex
from support.recordings import all_recordings
from support.serving import http_call, serve
from support.tflite_files import RECORDED, put_together, recording, taken_apart

SIGNATURES = recording("control_flow", "signatures-0")
NETWORK = recording("quantized", "int8_network-1")
WITH_STATE = [
    each for each in all_recordings(RECORDED) if each.name.endswith("-0") and each.entries("again0:")
]


def stock(path, optimized=None):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.optimized_model_filepath = str(optimized or "")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def check_on_stock(recorded, path):
    session = stock(path)
    recorded.check(lambda feeds: session.run(None, feeds))


def op_types(path):
    return Counter(node.op_type for node in onnx.load(path).graph.node)


def exported(recorded, folder, **options):
    return graphferry.export(**recorded.arguments(folder) | options, out_dir=folder / "out")


def written(model, folder):
    (folder / "model.tflite").write_bytes(put_together(model))
    return folder / "model.tflite"


# State


@pytest.mark.slow
@pytest.mark.parametrize("recorded", WITH_STATE, ids=str)
def test_a_stateful_export_goes_on_as_the_interpreter_does(recorded, tmp_path):
    result = exported(recorded, tmp_path, stateful=True)
    assert not any("from zero" in note for note in result.report.notes)
    session, feeds = stock(result.path), recorded.entries("in0:")
    state = {
        x.name: np.zeros(x.shape, "float32") for x in session.get_inputs() if x.name.startswith("state_in")
    }
    tolerance = float(recorded.entries("tolerance")[""])
    for call in ("out0:", "again0:"):
        answers = session.run(None, feeds | state | {"sequence_start": np.array([call == "out0:"])})
        expected = list(recorded.entries(call).values())
        for got, want in zip(answers[: -len(state)], expected, strict=True):
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)
        state = dict(zip(state, answers[len(expected) :], strict=True))


def test_a_recurrent_state_starts_from_zero_with_one_note(tmp_path):
    result = exported(recording("recurrent", "bidirectional_lstm-0"), tmp_path)
    assert ["from zero" in note and "--stateful" in note for note in result.report.notes] == [True]
    assert op_types(result.path)["LSTM"] >= 2


def test_an_lstm_that_reaches_the_converters_clip_takes_native_steps(tmp_path):
    recorded = recording("recurrent", "cell_that_reaches_its_clip-0")
    path = exported(recorded, tmp_path).path
    (scan,) = (node for node in onnx.load(path).graph.node if node.op_type == "Scan")
    body = onnx.helper.get_node_attr_value(scan, "body")
    assert {node.op_type for node in body.node} - {"Identity"} == {"LSTM", "Clip"}
    check_on_stock(recorded, path)


def test_a_variable_that_changes_needs_a_stateful_export(tmp_path):
    with pytest.raises(GraphferryError, match=r"(?s)is read, then changed.*--stateful"):
        exported(recording("control_flow", "variable_that_changes-0"), tmp_path)


# Signatures


def test_all_signatures_are_exported_with_their_definitions(tmp_path):
    result = exported(SIGNATURES, tmp_path, signature=None, all_signatures=True)
    assert result.signatures == ("serving_default", "other")
    assert (list(result.inputs), list(result.outputs)) == (["x0", "x1"], ["a", "b"])
    metadata = {entry.key: entry.value for entry in onnx.load(result.path).metadata_props}
    other = SignatureIndex.from_metadata(metadata).entries["other"]
    assert [y.name for y in stock(result.path.with_name(other.file)).get_outputs()] == ["c"]


def test_a_signature_that_changes_a_variable_is_left_out_of_all(tmp_path):
    result = exported(recording("control_flow", "variable-0"), tmp_path, signature=None, all_signatures=True)
    assert result.signatures == ("peek",)
    assert "is read, then changed" in result.problems["serving_default"]


@pytest.mark.slow
def test_a_server_answers_each_signature_by_name(tmp_path):
    other = recording("control_flow", "signatures-1")
    other.unpack(tmp_path / "models" / "lite" / "1")

    def predict(feeds):
        body = {"signature_name": "other", "inputs": {name: x.tolist() for name, x in feeds.items()}}
        status, answer = http_call(server.http_address, "/v1/models/lite:predict", body)
        assert status == 200, answer
        return [np.array(json.loads(answer)["outputs"], "float32")]

    with serve(tmp_path / "models") as server:
        other.check(predict)


def test_an_unknown_signature_is_refused_with_the_known_ones(tmp_path):
    with pytest.raises(GraphferryError, match=r"no signature 'others'.*It has: other, serving_default"):
        exported(SIGNATURES, tmp_path, signature="others")


def test_without_signatures_the_tensors_give_the_names(tmp_path):
    model = taken_apart(SIGNATURES)
    graph, model["signature_defs"] = model["subgraphs"][0], None
    for index in graph["outputs"]:
        graph["tensors"][index]["name"] = "same"
    program = graphferry.load(written(model, tmp_path))
    assert program.inputs == tuple(graph["tensors"][index]["name"] for index in graph["inputs"])
    assert len(dict(program.outputs)) == len(graph["outputs"])


def test_an_early_file_has_its_signatures_in_its_metadata(tmp_path):
    model = taken_apart(NETWORK)
    graph, model["signature_defs"] = model["subgraphs"][0], None
    x, y = (graph["tensors"][graph[end][0]] for end in ("inputs", "outputs"))
    x["name"], y["name"] = "first", "last:0"
    definition = SignatureDef(inputs={"image": {"name": "first:0"}}, outputs={"score": {"name": "last:0"}})
    data = flexbuffers.Dumps({"classify": definition.SerializeToString().decode()})
    model["metadata"] = [{"name": "signature_defs_metadata", "buffer": len(model["buffers"])}]
    model["buffers"].append({"data": bytes(data)})
    program = graphferry.load(written(model, tmp_path), signature="classify")
    assert (program.inputs, list(dict(program.outputs))) == (("image",), ["score"])


# Quantization


def test_onnxruntime_runs_a_quantized_network_on_integers(tmp_path):
    stock(exported(NETWORK, tmp_path).path, optimized=tmp_path / "optimized.onnx")
    kernels = op_types(tmp_path / "optimized.onnx")
    assert (kernels["QLinearConv"], kernels["QLinearAdd"], kernels["QGemm"]) == (2, 1, 1)
    assert not {"Add", "AveragePool", "Conv", "FusedConv", "Gemm", "MatMul"} & set(kernels)


def test_the_largest_weights_do_not_saturate_on_a_stock_runtime(tmp_path):
    recorded = recording("quantized", "largest_products-0")
    check_on_stock(recorded, exported(recorded, tmp_path).path)


@pytest.mark.parametrize(
    ("recorded", "dtype"),
    [(recording("quantized", "dynamic_range-0"), "int8"), (NETWORK, "uint8")],
    ids=["dynamic range", "integers"],
)
def test_weights_stay_in_bytes(recorded, dtype, tmp_path):
    weights = map(onnx.numpy_helper.to_array, onnx.load(exported(recorded, tmp_path).path).graph.initializer)
    assert {weight.dtype.name for weight in weights if weight.size > 150} == {dtype}


# The rest of the product


@pytest.mark.parametrize("recorded", [NETWORK, recording("recurrent", "integer_lstm-0")], ids=str)
def test_a_saved_program_gives_the_same_answers(recorded, tmp_path):
    graphferry.load(recorded.arguments(tmp_path)["source"]).save(tmp_path / "saved.gfp")
    check_on_stock(recorded, graphferry.export(tmp_path / "saved.gfp", tmp_path / "out").path)


def test_a_file_can_be_included_in_a_program(tmp_path):
    source = NETWORK.arguments(tmp_path)["source"]
    with ir.Program() as program:
        x = ir.data("x0", [None, 6, 6, 3], "float32")
        (y,) = ir.include(graphferry.load(source), {"x0": x}).values()
    check_on_stock(NETWORK, graphferry.export(program, tmp_path / "out", outputs=[y]).path)


def test_a_users_rule_gets_a_custom_operators_options(tmp_path, monkeypatch):
    def shifted(op, x: Value, *, window_size, stride, magnitude_squared):
        return x + window_size

    model = taken_apart(recording("custom", "sound-0"))
    model["operator_codes"][0]["custom_code"] = "Shifted"
    dialect, source = find_dialect("tflite"), graphferry.load(written(model, tmp_path))
    with pytest.raises(GraphferryError, match=r"(?s)Shifted.*no rule.*--plugin"):
        graphferry.export(source, tmp_path / "out", outputs=["t1"])
    monkeypatch.setitem(dialect.rules, "Shifted", Rule(dialect, shifted, None, {}, ()))
    session = stock(graphferry.export(source, tmp_path / "out", outputs=["t1"]).path)
    assert np.all(session.run(None, {"x0": np.ones((200, 2), "float32")})[0] == 101)


def test_a_folder_gives_its_export_before_its_tflite_file(tmp_path):
    source = SIGNATURES.arguments(tmp_path)["source"]
    assert graphferry.load(tmp_path).meta["signatures"] == ["other", "serving_default"]
    graphferry.export(source, tmp_path, rename={"a": "exported"})
    assert "exported" in dict(graphferry.load(tmp_path).outputs)


# Refusals


def first_operator(model):
    return model["subgraphs"][0]["operators"][0]


def first_weight(model):
    return next(x for x in model["subgraphs"][0]["tensors"] if model["buffers"][x["buffer"]]["data"])


def call_itself(model):
    code = model["operator_codes"][first_operator(model)["opcode_index"]]
    code["builtin_code"] = "STABLEHLO_COMPOSITE"
    first_operator(model).update(
        inputs=model["subgraphs"][0]["inputs"],
        builtin_options=None,
        builtin_options2_type="StableHLOCompositeOptions",
        builtin_options2={"decomposition_subgraph_index": 0},
    )


def set_activation(model):
    for operator in model["subgraphs"][0]["operators"]:
        if "fused_activation_function" in (operator["builtin_options"] or ()):
            operator["builtin_options"]["fused_activation_function"] = "TANH"


BLOCKWISE = {"details_type": "BlockwiseQuantization", "details": {"block_size": 2}}
CHANGES = {
    "do not know in a table of the type Operator. Upgrade": lambda m: first_operator(m).update(later=1),
    "TensorType number 99": lambda m: first_weight(m).update(type=99),
    "BuiltinOperator number 999": lambda m: m["operator_codes"][0].update(builtin_code=999),
    "it has version 99, and we know": lambda m: m["operator_codes"][0].update(version=99),
    "version 4 of the schema": lambda m: m.update(version=4),
    "in another file": lambda m: first_weight(m).update(external_buffer=1),
    "BlockwiseQuantization": lambda m: first_weight(m).update(quantization=BLOCKWISE),
    "fused activation TANH": set_activation,
    "names tensor 999": lambda m: first_operator(m).update(inputs=[999]),
    "nothing computes": lambda m: m["subgraphs"][0]["operators"].pop(0),
    "bytes for": lambda m: first_weight(m).update(shape=[1 << 20]),
    "points at byte": lambda m: m["buffers"][first_weight(m)["buffer"]].update(offset=1 << 40, size=8),
    "state take over": lambda m: first_weight(m).update(is_variable=True, shape=[1 << 20, 1 << 20]),
    "over 32 deep": call_itself,
}


@pytest.mark.parametrize("cause", CHANGES)
def test_what_is_too_new_or_damaged_is_refused_by_its_cause(cause, tmp_path):
    model = taken_apart(NETWORK)
    CHANGES[cause](model)
    with pytest.raises(GraphferryError, match=cause):
        graphferry.export(written(model, tmp_path), tmp_path / "out")


def test_a_file_for_an_accelerator_says_so_and_offers_no_empty_cut(tmp_path):
    grid = {"scale": [0.5], "zero_point": [0]}
    tensors = [{"name": name, "type": "INT8", "shape": [4], "quantization": grid} for name in "xy"]
    tensors.append({"name": "scratch", "type": "UINT8", "shape": [64]})
    graph = {
        "tensors": tensors,
        "inputs": [0],
        "outputs": [1],
        "operators": [{"inputs": [2, 0], "outputs": [1]}],
    }
    codes = [{"builtin_code": "CUSTOM", "custom_code": "ethos-u"}]
    model = {"version": 3, "operator_codes": codes, "subgraphs": [graph], "buffers": [{}]}
    with pytest.raises(GraphferryError, match=r"(?s)a program for an accelerator.*No cut of the model"):
        graphferry.export(written(model, tmp_path), tmp_path / "out")


def test_a_file_that_is_cut_short_says_so(tmp_path):
    source = NETWORK.arguments(tmp_path)["source"]
    source.write_bytes(source.read_bytes()[:-40])
    with pytest.raises(GraphferryError, match=r"model.tflite: .* damaged or cut short"):
        graphferry.load(source)


def test_subgraphs_are_written_out_only_up_to_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_OPERATORS", 20)
    with pytest.raises(GraphferryError, match="over 20 operators"):
        graphferry.load(recording("control_flow", "nested-0").arguments(tmp_path)["source"])
