"""What the scopes of device, capture and stream say must reach each ONNX node of their operators."""

import contextlib
from dataclasses import replace

import numpy as np
import onnx_ir
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops
from support.programs import floats, run
from support.recordings import IN_REPOSITORY, Recording

MARKS = {"graphferry.device": "cpu", "graphferry.capture": "1", "graphferry.stream": "side"}
PLACEMENT = {"device": "cpu", "capture": "1", "stream": "side"}


@contextlib.contextmanager
def marked():
    with ir.device_scope("cpu"), ir.cuda_graph_scope(), ir.stream_scope("side"):
        yield


def exported_nodes(source, folder, **options):
    path = graphferry.export(source, folder, check=False, **options).path
    return list(onnx_ir.load(path).graph.all_nodes())


def with_marks(nodes):
    return [node.op_type for node in nodes if MARKS.items() <= node.metadata_props.items()]


def without_marks(nodes):
    return [node.op_type for node in nodes if not MARKS.keys() & node.metadata_props.keys()]


def many_kinds(x):
    """Layers, a loop, a branch, a check, a kernel gap and a custom op's body."""
    y = nn.multi_head_attention(nn.layer_norm(nn.lstm(x, 4)[0]), 2)
    _, y = ir.while_loop(lambda i, _: i < 2, lambda i, v: (i + 1, nn.linear(v, 4)), [0, y])
    with ir.control_dependencies([ir.check(y < 100, "too large")]):
        y = ir.cond(y.sum() > 0, lambda: y * 2, lambda: ops.relu(y.astype("int64")).astype("float32"))
    with ir.kernel_scope("standard"):
        return y + ops.crop_and_resize(y[None], [[0, 0, 1, 1]], [0], [1, 1], [0]).sum()


@pytest.mark.parametrize("converts", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_marks_reach_every_node_after_saving_and_reading_back(converts, tmp_path):
    options = {"precision": "fp16", "opset": 13, "portable": True} if converts else {}
    with ir.Program() as program:
        x = ops.sinh(ir.data("x", ("batch", 3, 4)))
        with marked():
            y = many_kinds(x)
        ops.cosh(y, name="y")
    program.save(tmp_path / "saved.gfp")
    first = exported_nodes(tmp_path / "saved.gfp", tmp_path / "first", outputs=["y"], **options)
    second = exported_nodes(tmp_path / "first", tmp_path / "second")
    for nodes in (first, second):
        assert without_marks(nodes) == ["Sinh", "Cosh"]
        assert len(with_marks(nodes)) == len(nodes) - 2 > 50


def test_nodes_of_different_places_are_neither_shared_nor_folded(tmp_path):
    with ir.Program() as program:
        x = ir.data("x", ("batch", 2, 4, 4))
        features = nn.conv2d(ops.tanh(x), 2, 1)
        with marked():
            y = nn.batch_norm(features) - ops.tanh(x)
    nodes = exported_nodes(program, tmp_path / "out", outputs=[y])
    assert without_marks(nodes) == ["Tanh", "Conv"]
    assert with_marks(nodes) == ["BatchNormalization", "Tanh", "Sub"]


@pytest.mark.parametrize("marked_call", [0, 1])
def test_each_call_of_a_function_has_the_marks_around_it(marked_call, tmp_path):
    block = ir.function(lambda v: ops.tanh(nn.linear(v, 4, bias=False)))
    with ir.Program() as program:
        y = ir.data("x", ("batch", 4))
        for call in range(2):
            with marked() if call == marked_call else contextlib.nullcontext():
                y = block(y)
    (weight,) = program.parameters()
    x = floats(2, 4)
    expected = np.tanh(np.tanh(x @ weight.numpy()) @ weight.numpy())
    np.testing.assert_allclose(run(program, {"x": x}, [y])[0], expected, atol=1e-6)
    nodes = exported_nodes(program, tmp_path / "out", outputs=[y])
    assert [bool(with_marks([node])) for node in nodes] == [call == marked_call for call in (0, 0, 1, 1)]


def test_a_scope_outweighs_the_devices_of_an_included_tensorflow_model(tmp_path):
    case = Recording(IN_REPOSITORY.parents[1] / "tensorflow/recorded/variables.npz", "trained-0")
    arguments = case.arguments(tmp_path / "model")
    part = graphferry.load(arguments["source"]).prune(arguments.get("outputs"), arguments.get("inputs"))
    part = part.clone()
    part.rewrite([replace(op, meta=op.meta | {"device": "/device:GPU:0"}) for op in part.main.operators])
    with ir.Program() as program:
        feeds = {name: ir.data(name, part[name].shape, part[name].dtype) for name in part.inputs}
        with marked():
            first, *_ = ir.include(part, feeds).values()
    assert with_marks(exported_nodes(program, tmp_path / "out", outputs=[first])) == ["MatMul", "Add"]


def test_an_included_program_keeps_its_own_devices(tmp_path):
    with ir.Program() as part:
        x = ops.sinh(ir.data("x", (2,)))
        with ir.device_scope("cuda"):
            y = ops.cosh(x)
    with ir.Program() as program, ir.device_scope("cpu"):
        outputs = list(ir.include(part, {"x": ir.data("x", (2,))}, outputs=[y]).values())
    nodes = exported_nodes(program, tmp_path / "out", outputs=outputs)
    assert [node.metadata_props["graphferry.device"] for node in nodes] == ["cpu", "cuda"]


@pytest.mark.parametrize("sparse", [False, True])
def test_gradients_run_where_their_operators_did_and_updates_stay_on_the_cpu(sparse):
    with ir.Program() as program:
        with marked():
            rows = nn.embedding(ir.data("ids", ("batch",), "int64"), 9, 4, sparse=sparse)
            _, rows = ir.while_loop(lambda i, _: i < 2, lambda i, v: (i + 1, ops.tanh(v)), [0, rows])
        ir.optim.Adam(0.1).minimize(nn.linear(rows, 1, bias=False).mean())
    table, matrix = (weight.name for weight in program.parameters())
    backward = [op for op in program.operators() if "forward" in op.meta]
    placed = {op.meta["forward"][0] for op in backward if op.placement == PLACEMENT}
    unplaced = {op.meta["forward"][0] for op in backward if op.placement != PLACEMENT}
    assert {"Gather", "Tanh"} <= placed
    assert "MatMul" in unplaced
    assert placed.isdisjoint(unplaced)
    updates = [op for op in program.operators() if op.role is ir.Role.OPTIMIZE and "serves" in op.meta]
    assert {(op.meta["serves"][0], op.meta.get("device")) for op in updates} == {
        (table, "cpu"),
        (matrix, None),
    }


@pytest.mark.parametrize("name", ["", 1, None, "a\nb"])
def test_a_stream_needs_a_name(name):
    with pytest.raises(GraphferryError, match="a stream scope needs a name"):
        ir.stream_scope(name)
