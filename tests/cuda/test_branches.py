"""`ir.stream_scope`: how a model is divided, that the pieces compute what it does, and where they run."""

import contextlib
import os
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops
from graphferry.runtime.cuda import graphs
from graphferry.runtime.cuda.branches import divide_by_streams
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner
from support.cuda_parts import answers
from support.programs import floats


def model_of(body, streams, inputs="float[N, 3] x", outputs="float[N, 3] y"):
    """`streams` maps a value to the stream of its node."""
    text = f'<ir_version: 10, opset_import: ["" : 21]> g ({inputs}) => ({outputs}) <float w = {{2}}>'
    model = graphs.read(onnx.parser.parse_model(f"{text} {{ {body} }}").SerializeToString())
    for node in model.graph:
        if stream := streams.get(node.outputs[0].name):
            node.metadata_props["graphferry.stream"] = stream
    return model


def layout(model):
    """Return the values that each branch computes, once the CPU has shown that they add up to the model."""
    branches = divide_by_streams(model, "it")
    values = {"x": floats(2, 3)}
    expected = answers(model, values)
    for branch in branches:
        values |= answers(branch.model, values)
    for name in expected if branches else ():
        np.testing.assert_allclose(values[name], expected[name], rtol=1e-6, atol=1e-6, strict=True)
    return " | ".join(" ".join(node.outputs[0].name for node in each.model.graph) for each in branches)


FORK = "t = Sin(x)  a = Cos(t)  b = Tanh(t)  y = Add(a, b)"
INNER = "g () => (float[N, 3] z) { z = Neg(t) }"
CASES = {
    "two streams": (FORK, {"a": "A", "b": "B"}, "t | a | b | y"),
    "one beside the default": (FORK, {"a": "A"}, "t | b | a | y"),
    "no marks": (FORK, {}, ""),
    "one stream for all": (FORK, dict.fromkeys("taby", "A"), ""),
    "constants": ("c = Neg(w)  a = Mul(x, c)  b = Add(x, c)  y = Sub(a, b)", {"a": "A"}, "c b | c a | y"),
    "no mark in the middle": (
        "a = Sin(x)  m = Neg(a)  b = Cos(m)  y = Add(b, x)",
        {"a": "A", "b": "A"},
        "a m b | y",
    ),
    "read by a subgraph": (
        f"t = Sin(x) s = Size(x) k = Cast<to=9>(s) y = If(k) <then_branch = {INNER}, else_branch = {INNER}>",
        {"t": "A"},
        "s k | t | y",
    ),
}


@pytest.mark.parametrize(("body", "streams", "expected"), CASES.values(), ids=CASES)
def test_a_model_is_divided(body, streams, expected):
    assert sorted(layout(model_of(body, streams)).split(" | ")) == sorted(expected.split(" | "))


def test_outputs_may_be_inputs_constants_and_what_another_branch_reads():
    outputs = "float[N, 3] y, float[N, 3] t, float[N, 3] x, float w"
    model = model_of(FORK, {"a": "A", "b": "B"}, outputs=outputs)
    assert layout(model) == "t | a | b | y"
    assert [branch.on_card for branch in divide_by_streams(model, "it")] == [set(), {"a"}, {"b"}, set()]


@pytest.mark.parametrize("seed", range(8))
def test_any_marks_leave_the_answers_alone(seed):
    random, names, lines = np.random.default_rng(seed), ["x"], []
    for name in [*(f"v{i}" for i in range(11)), "y"]:
        lines.append(f"{name} = Sub({', '.join(random.choice([*names[-4:], 'x'], 2, replace=False))})")
        names.append(name)
    assert layout(model_of(" ".join(lines), {name: str(random.choice(["", "A", "B"])) for name in names}))


def test_what_cannot_be_divided_runs_on_one_stream_with_a_warning(caplog):
    text = model_of("s = Cast<to = 8>(x)  y = Cast<to = 1>(s)", {"s": "A"})
    chain = " ".join(f"v{i + 1} = Sin(v{i})" for i in range(33))
    long = model_of(f"v0 = Sin(x) {chain} y = Sin(v33)", {f"v{i}": f"S{i}" for i in range(33)})
    assert layout(text) == layout(long) == ""
    assert "'s' would enter or leave a branch" in caplog.messages[0]
    assert "more than 32 parts" in caplog.messages[1]


def forked(device="cuda"):
    with ir.Program() as program, ir.device_scope(device):
        trunk = ops.abs(ir.data("x", ("batch", 2, 3)))
        with ir.stream_scope("left"):
            left = ops.sin(ops.sin(trunk))
        with ir.stream_scope("right"):
            right = ops.cos(trunk.reshape(2, -1, 2)).reshape(-1, 2, 3)
        y = ops.neg(left + right)
    return graphferry.Session(program.prune([y]), device="cuda")


@contextlib.contextmanager
def traced(file):
    kept = os.dup(2)
    with file.open("w") as trace:
        os.dup2(trace.fileno(), 2)
        yield
        os.dup2(kept, 2)


@pytest.mark.on_gpu(trace=True)
def test_branches_launch_on_their_own_streams_and_hand_over_on_the_card(gpu, tmp_path):
    session, feeds = forked(), {"x": floats(4, 2, 3)}
    session.run(feeds)
    before = gpu.counts()
    with traced(tmp_path / "trace"):
        (y,) = session.run(feeds)
    counts = gpu.counts() - before
    assert y.shape == (4, 2, 3)
    assert (counts.uploads, counts.downloads, counts.streams, counts.misuses) == (1, 1, 0, 0)

    events = re.findall(r"(OP_Abs|OP_Sin|OP_Cos|OP_Neg|wait).* on (\S+)", (tmp_path / "trace").read_text())
    stream = dict(events)
    assert len({stream[kernel] for kernel in ("OP_Abs", "OP_Sin", "OP_Cos")}) == 3
    for first, second in ["Abs", "Sin"], ["Abs", "Cos"], ["Sin", "Neg"], ["Cos", "Neg"]:
        written, read = (events.index((f"OP_{name}", stream[f"OP_{name}"])) for name in (first, second))
        assert ("wait", stream[f"OP_{first}"]) in events[written:read]


@pytest.mark.on_gpu
def test_threads_get_their_own_answers_and_errors():
    session = forked("cpu")  # so that the values are real

    def check(rows):
        x = floats(rows, 2, 3, seed=rows)
        if rows % 2:
            with pytest.raises(GraphferryError, match=r"(?s)cannot be reshaped.*test_branches"):
                session.run({"x": x})
        else:
            expected = -np.sin(np.sin(abs(x))) - np.cos(x)
            np.testing.assert_allclose(session.run({"x": x})[0], expected, atol=1e-5)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, [2, 4, 6, 3, 8, 10] * 2))


@pytest.mark.on_gpu
@pytest.mark.slow
def test_a_program_with_streams_trains(gpu):
    with ir.Program() as program:
        x, towers = ir.data("x", ("batch", 3, 8, 8)), []
        for name in "ab":
            with ir.stream_scope(name):
                towers.append(nn.flatten(ops.relu(nn.conv2d(x, 4, 3))))
        loss = nn.linear(ops.concat(*towers, axis=1), 1).mean()
        ir.optim.SGD(0.1).minimize(loss)
    session = graphferry.Session(program, device="cuda")
    for batch in (2, 5):
        session.run({"x": floats(batch, 3, 8, 8)}, [loss])
    assert gpu.counts().streams > 4
    assert gpu.counts().misuses == 0


@pytest.mark.slow
@pytest.mark.on_gpu
def test_a_large_strided_input_may_be_an_output_too():
    inputs = "float[N, 3] x, float[N, 3] u"
    model = model_of(FORK, {"a": "A", "b": "B"}, inputs, outputs="float[N, 3] y, float[N, 3] u")
    runner = Runner(graphs.serialized(model), Options(device="cuda"))
    u = np.broadcast_to(floats(3), (3 << 20, 3))  # A copy of it is unmapped as soon as it is dropped.
    np.testing.assert_array_equal(runner.run(["u"], {"x": floats(2, 3), "u": u})[0], u)
