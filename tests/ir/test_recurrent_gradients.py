"""LSTM, GRU and RNN: the forms that onnxruntime lacks against the one that it has, and their gradients."""

from pathlib import Path

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import ops
from support import case_sources
from support.differences import check_gradients, slow_if, weighed
from support.programs import floats, run

GATES = {"lstm": 4, "gru": 3, "rnn": 1}
UNITS, WIDTH, STEPS, BATCH = 2, 3, 4, 3
EVERYTHING = "b lengths h c p"
CASES = {
    "lstm": ("lstm", "", {}),
    "lstm with everything": ("lstm", EVERYTHING, {"direction": "bidirectional", "clip": 0.8, "layout": 1}),
    "coupled lstm": ("lstm", "b h c p", {"direction": "reverse", "input_forget": 1}),
    "other activations": (
        "lstm",
        "b c",
        {
            "direction": "bidirectional",
            "activations": ["HardSigmoid", "Elu", "Softsign", "Softplus", "ScaledTanh", "Affine"],
            "activation_alpha": [0.3, 0.7, 0.9, 0.6],
            "activation_beta": [0.4, 1.2, 0.1],
        },
    ),
    "gru": ("gru", "b lengths h", {"direction": "bidirectional", "clip": 0.8}),
    "gru that resets later": ("gru", "b lengths h", {"linear_before_reset": 1, "layout": 1, "clip": 1.5}),
    "rectified gru": (
        "gru",
        "b",
        {"direction": "bidirectional", "activations": ["HardSigmoid", "Relu", "Sigmoid", "LeakyRelu"]},
    ),
    "rnn": ("rnn", "b lengths h", {"direction": "reverse", "clip": 0.8, "layout": 1}),
    "rectified rnn": (
        "rnn",
        "h",
        {
            "direction": "bidirectional",
            "activations": ["LeakyRelu", "ThresholdedRelu"],
            "activation_alpha": [0.3, 0.2],
        },
    ),
}


def arrays_for(name, dtype, steps=STEPS):
    kind, optional, attributes = CASES[name]
    passes, rows = 1 + (attributes.get("direction") == "bidirectional"), GATES[kind] * UNITS
    order = -1 if attributes.get("layout") else 1
    state = (*(passes, BATCH)[::order], UNITS)
    shapes = {
        "x": (*(steps, BATCH)[::order], WIDTH),
        "w": (passes, rows, WIDTH),
        "r": (passes, rows, UNITS),
        "b": (passes, 2 * rows),
        "h": state,
        "c": state,
        "p": (passes, 3 * UNITS),
    }
    arrays = {key: floats(*shape, seed=i, dtype=dtype) * 0.6 for i, (key, shape) in enumerate(shapes.items())}
    arrays["lengths"] = np.minimum([2, 0, 4], steps).astype("int32")
    return {key: array for key, array in arrays.items() if key in ["x", "w", "r", *optional.split()]}


def layer(name, arrays):
    kind, _, attributes = CASES[name]
    shapes = {key: x.shape for key, x in arrays.items()} | {"x": (None, None, WIDTH)}
    given = {key: ir.data(key, shapes[key], x.dtype) for key, x in arrays.items()}
    inputs = [given.get(key) for key in ["x", "w", "r", *EVERYTHING.split()][: 8 if kind == "lstm" else 6]]
    return getattr(ops, kind)(*inputs, hidden_size=UNITS, **attributes), given


SLOW = set(CASES) - {"lstm with everything", "rnn"}


@pytest.mark.parametrize("name", slow_if(CASES, *SLOW))
def test_gradients_of_every_input_through_every_output(name):
    arrays = arrays_for(name, "float64")
    with ir.Program():
        outputs, given = layer(name, arrays)
        floating = [x for key, x in given.items() if key != "lengths"]
        check_gradients(weighed(outputs), floating, arrays, arrays_for(name, "float64", steps=0))


@pytest.mark.parametrize("name", slow_if(CASES, *SLOW))
def test_float64_agrees_with_the_kernel_for_float32(name):
    answers = []
    for dtype in ("float32", "float64"):
        with ir.Program() as program:
            outputs, _ = layer(name, arrays_for(name, dtype))
        answers.append(run(program, arrays_for(name, dtype), outputs))
    for narrow, wide in zip(*answers, strict=True):
        np.testing.assert_allclose(narrow, wide, rtol=1e-5, atol=1e-5)


def test_the_batch_may_come_first(tmp_path):
    x, w, r, b, h, c, p, lengths = arrays_for("lstm with everything", "float32").values()
    attributes = {"hidden_size": UNITS, "direction": "bidirectional"}
    with ir.Program() as program:
        outputs = ops.lstm(ir.data("x", ("b", "t", WIDTH)), w, r, b, lengths, h, c, p, layout=1, **attributes)
    graphferry.export(program, tmp_path, outputs=outputs)
    y, *last = graphferry.Session(tmp_path).run({"x": x})
    x, h, c = (array.swapaxes(0, 1) for array in (x, h, c))
    want_y, *want_last = ops.lstm(x, w, r, b, lengths, h, c, p, **attributes)
    np.testing.assert_allclose(y, np.moveaxis(want_y, 2, 0), atol=1e-6)
    np.testing.assert_allclose(last, np.swapaxes(want_last, 1, 2), atol=1e-6)


def test_padding_may_hold_anything():
    arrays = arrays_for("gru", "float32")
    with ir.Program() as program:
        outputs, given = layer("gru", arrays)
        gradients = ir.gradients(weighed(outputs), [given["x"], given["w"], given["r"]])
    session, padded = graphferry.Session(program), arrays["x"].copy()
    padded[2:, 0] = np.nan
    np.testing.assert_equal(session.run({**arrays, "x": padded}, gradients), session.run(arrays, gradients))


def test_a_default_that_runtimes_differ_on_is_refused():
    with ir.Program(), pytest.raises(GraphferryError, match="give it in `activation_alpha`"):
        x = ir.data("x", (2, 1, 1))
        y, _ = ops.rnn(x, [[[1.0]]], [[[1.0]]], hidden_size=1, activations=["LeakyRelu"])
        ir.gradients(weighed(y), [x])


def test_the_hidden_size_may_be_left_out():
    x, w, r = arrays_for("lstm", "float32").values()
    np.testing.assert_array_equal(ops.lstm(x, w, r)[0], ops.lstm(x, w, r, hidden_size=UNITS)[0])


def test_a_direct_call_takes_float64():
    narrow, wide = (ops.lstm(*arrays_for("lstm", dtype).values())[0] for dtype in ("float32", "float64"))
    np.testing.assert_allclose(narrow, wide, atol=1e-5)


RECORDED = {
    "lstm": (ops.lstm, {"direction": "bidirectional"}),
    "peepholes": (ops.lstm, {}),
    "gru": (ops.gru, {"direction": "bidirectional"}),
    "reset_after": (ops.gru, {"direction": "bidirectional", "linear_before_reset": 1}),
    "rnn": (ops.rnn, {"direction": "bidirectional"}),
}


@pytest.mark.parametrize("name", RECORDED)
def test_gradients_agree_with_tensorflow(name):
    folder = Path(__file__).parent
    with np.load(folder / "recorded" / "recurrent_gradients.npz") as archive:
        script = case_sources.Source(folder / "record_recurrent_gradients.py", folder)
        assert case_sources.stored_hashes(archive) == {"all": script.whole_hash()}, "record them again"
        given, answers, arriving, expected = (
            [archive[key] for key in archive if key.startswith(f"{name}/{group}")]
            for group in ("input", "output", "arriving", "gradient")
        )
        lengths = None if name == "peepholes" else archive["lengths"]
    function, attributes = RECORDED[name]
    with ir.Program() as program:
        inputs = [ir.data(f"x{i}", x.shape) for i, x in enumerate(given)]
        outputs = function(*inputs[:4], lengths, *inputs[4:], hidden_size=UNITS, **attributes)
        loss = sum(ops.reduce_sum(y * g, keepdims=0) for y, g in zip(outputs, arriving, strict=True))
        results = [*outputs, *ir.gradients(loss, inputs)]
    ours = run(program, dict(zip(inputs, given, strict=True)), results)
    for got, want in zip(ours, answers + expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)
