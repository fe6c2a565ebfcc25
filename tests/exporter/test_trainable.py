"""`load(path, trainable=True)`, and building on a loaded program."""

import numpy as np
import onnx
import pytest

import graphferry
from graphferry import GraphferryError, ir
from support import onnx_models, recordings, tensorflow_files
from support.programs import classifier, floats, run, types_in

PADDLE = recordings.recording("networks", "pir", "convolutional-1")
SAVED_MODEL, FROZEN = (tensorflow_files.recording("networks", f"convolutional-{i}") for i in (0, 1))
NATIVE = {"LSTM", "GRU", "RNN"}


def loaded(case, folder, *, trainable=True):
    given = case.arguments(folder / f"trainable={trainable}")
    return graphferry.load(given["source"], signature=given.get("signature"), trainable=trainable)


def first_feeds(case):
    return case.entries("in0:")


def session_of(program, fetch=None):
    """Recordings spell TensorFlow's inputs without their port."""
    session = graphferry.Session(program, tuning=False)
    return lambda feeds: session.run({program[name]: x for name, x in feeds.items()}, fetch)


def weights_of(program):
    return {v.name: v.numpy() for v in program.variables() if v.persistable and v.dtype.kind == "f"}


def names_of_parameters(program):
    return {variable.name for variable in program.parameters()}


def train(program, feeds, output=None, steps=4):
    """Fit a new head to a constant. Return it, and the names of the model's own weights that changed."""
    before = weights_of(program)
    with program:
        head = ir.nn.linear(program[output or program.outputs[0].name], 2, name="head")
        loss = ir.ops.reduce_mean((head - 3) ** 2, keepdims=0)
        ir.optim.Adam(0.01).minimize(loss)
    step = session_of(program, [loss])
    losses = [step(feeds)[0] for _ in range(steps)]
    assert losses[-1] < losses[0]
    return head, {name for name, old in before.items() if not np.array_equal(program[name].numpy(), old)}


@pytest.mark.parametrize(("case", "count"), [(PADDLE, 11), (SAVED_MODEL, 8), (FROZEN, 8)], ids=str)
def test_a_convolutional_network_gives_its_answers_and_then_learns_in_every_layer(case, count, tmp_path):
    program = loaded(case, tmp_path)
    original = loaded(case, tmp_path, trainable=False)
    assert [y.name for y in program.outputs] == [y.name for y in original.outputs]
    assert {operator.dialect for operator in program.operators()} == {"core", "onnx"}
    program.verify()
    case.check(session_of(program))

    parameters, feeds = names_of_parameters(program), first_feeds(case)
    assert len(parameters) == count
    assert all(name in original for name in parameters)
    assert len(weights_of(program)) == count + 4  # the statistics
    assert case is PADDLE or all("learnt" in name for name in parameters)
    head, changed = train(program, feeds)
    assert changed == parameters

    program.save(tmp_path / "tuned.gfp")
    graphferry.export(tmp_path / "tuned.gfp", tmp_path / "out", outputs=[head], check=False)
    (served,) = onnx_models.answers(tmp_path / "out/model.onnx", {program.inputs[0]: feeds["x0"]})
    np.testing.assert_allclose(served, session_of(program.prune([head]))(feeds)[0], atol=1e-5)


@pytest.mark.parametrize(
    ("case", "native"),
    [
        (tensorflow_files.recording("saved_models", "lstm_that_could_use_cudnn"), "LSTM"),
        (tensorflow_files.recording("recurrent", "keras_masked-1"), "GRU"),
        (recordings.recording("recurrent", "pir", "rnn-0"), "LSTM"),
    ],
    ids=str,
)
def test_a_recurrent_network_is_native_gives_its_answers_and_learns(case, native, tmp_path):
    program = loaded(case, tmp_path)
    assert NATIVE.intersection(types_in(program)) == {native}
    assert not any(operator.blocks for operator in program.operators())
    case.check(session_of(program))
    weights = set(weights_of(loaded(case, tmp_path, trainable=False).prune()))
    assert train(program, first_feeds(case))[1] == weights


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    "keras_layer-0 keras_layer-2 tf_keras_layer-0 tf_keras_layer-1 stacked_in_both_directions-0 "
    "dynamic_rnn-1 dynamic_rnn-2 written_by_hand-0 written_by_hand-1".split(),
)
def test_every_spelling_of_a_cell_is_native_with_learnt_weights(name, tmp_path):
    case = tensorflow_files.recording("recurrent", name)
    given = case.arguments(tmp_path)
    graphferry.load(given["source"]).prune(given.get("outputs"), given.get("inputs")).save(
        tmp_path / "part.gfp"
    )
    program = graphferry.load(tmp_path / "part.gfp", trainable=True)
    assert NATIVE.intersection(types_in(program))
    assert program.parameters()
    case.check(session_of(program))


@pytest.mark.parametrize(
    ("case", "count"),
    [
        (recordings.recording("recurrent", "legacy", "cells_in_a_loop-0"), 4),
        (tensorflow_files.recording("saved_models", "trainable"), 1),
    ],
    ids=["state in tensor arrays", "one kernel in and after the loop"],
)
def test_a_loop_that_is_no_native_layer_learns_too(case, count, tmp_path):
    program = loaded(case, tmp_path)
    case.check(session_of(program))
    assert len(train(program, first_feeds(case))[1]) == count


@pytest.mark.parametrize("dialect", ["legacy", "pir"])
def test_a_program_that_was_saved_in_training_keeps_its_predictions(dialect, tmp_path):
    case = recordings.recording("training/adam", dialect, "cnn")
    program, output = loaded(case, tmp_path), str(case.entries("output")[""])
    case.check(session_of(program, [output]))
    assert len(program.parameters()) == 6
    assert {operator.role for operator in program.operators()} == {ir.Role.FORWARD}


@pytest.mark.parametrize("trainable", [False, True])
@pytest.mark.parametrize("case", [SAVED_MODEL, FROZEN, PADDLE], ids=str)
def test_a_loaded_program_takes_more_operators_by_its_outputs_names(case, trainable, tmp_path):
    program = loaded(case, tmp_path, trainable=trainable)
    with program:
        head = ir.nn.linear(program[program.outputs[0].name], 2)
    weight, bias = (variable.numpy() for variable in program.parameters()[-2:])
    (got,) = session_of(program, [head])(first_feeds(case))
    np.testing.assert_allclose(got, case.entries("out0:")["0"] @ weight + bias, atol=1e-4)


@pytest.mark.parametrize("trainable", [False, True])
def test_inner_values_keep_their_names_and_have_their_sizes(trainable, tmp_path):
    program = loaded(FROZEN, tmp_path, trainable=trainable)
    assert program["features"].shape[1:] == (4,)
    with pytest.raises(GraphferryError, match="no variable 'feature'"):
        program["feature"]


def test_an_output_is_bound_and_cut_by_its_public_name(tmp_path):
    program = loaded(SAVED_MODEL, tmp_path, trainable=False)
    with program:
        doubled = program["y00"] * 2
    assert run(program.prune([doubled], bind={"y00": [[3], [4]]}), {})[0].tolist() == [[6], [8]]
    assert run(program.prune([doubled], ["y00"]), {"y00": [[4], [5]]})[0].tolist() == [[8], [10]]


def onnx_file(folder, text, **arrays):
    model = onnx_models.parsed(text)
    for name, array in arrays.items():
        array = np.asarray(array, getattr(array, "dtype", "float32"))
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return onnx_models.written(folder, model)


def assert_learns(file, feeds, expected):
    program = graphferry.load(file, trainable=True)
    np.testing.assert_allclose(
        run(program, feeds)[0], onnx_models.answers(file, feeds, optimized=False)[0], atol=1e-5
    )
    assert names_of_parameters(program) == set(expected.split())
    assert train(program, feeds)[1] == set(expected.split())
    return program


def test_an_onnx_files_weights_are_told_from_its_other_numbers(tmp_path):
    text = """g (float[n, 2, 2, 2] x) => (float[n, 8, 1] y) {
        large = Resize <mode = "linear"> (x, , scales)
        normed = BatchNormalization (large, gamma, beta, mean, variance)
        centred = Sub (normed, mean_2)
        widened = Add (variance_2, epsilon)
        deviation = Sqrt (widened)
        standard = Div (centred, deviation)
        scaled = Mul (standard, gamma_2)
        halved = Mul (scaled, half)
        clipped = Clip (halved, low)
        rows = Reshape (clipped, sizes)
        masked = Add (rows, mask)
        first = MatMul (masked, tied)
        turned = Transpose (tied)
        second = MatMul (first, turned)
        third = MatMul (second, equal)
        last = MatMul (third, column)
        y = Add (last, bias)
    }"""
    ones, by_channel = np.ones(2, "float32"), np.full((2, 1, 1), 0.7, "float32")
    file = onnx_file(
        tmp_path,
        text,
        **dict.fromkeys(["gamma", "beta", "mean", "variance"], ones),
        **dict.fromkeys(["gamma_2", "mean_2", "variance_2"], by_channel),
        **dict.fromkeys(["tied", "equal"], floats(2, 2)),
        scales=[1, 1, 1, 2],
        epsilon=[1e-3],
        half=[0.5],
        low=-9,
        sizes=np.array([0, 8, 2]),
        mask=-np.tri(8, 2, dtype="float32"),
        column=floats(2, 1),
        bias=[0.1],
    )
    program = assert_learns(file, {"x": floats(3, 2, 2, 2)}, "gamma beta gamma_2 tied equal column bias")
    assert not np.array_equal(program["tied"].numpy(), program["equal"].numpy())


def test_weights_in_constant_nodes_and_in_branches_learn(tmp_path):
    text = """g (float[n, 2] x, bool flag) => (float[n, 2] y) {
        outer = Constant <value = float[2, 2] {0.3, -0.2, 0.7, 0.1}> ()
        hidden = MatMul (x, outer)
        y = If (flag) <
            then_branch = a () => (float[n, 2] z) <float[2] inner = {0.4, 0.6}> { z = Mul (hidden, inner) },
            else_branch = b () => (float[n, 2] w) { w = Neg (hidden) }>
    }"""
    assert_learns(onnx_file(tmp_path, text), {"x": floats(3, 2), "flag": np.array(True)}, "outer inner")


def test_gradients_pass_quantization_whose_scales_stay_and_the_export_is_as_before(tmp_path):
    text = """g (float[n, 2] x) => (float[n, 2] y) {
        steps = QuantizeLinear (kernel, scales, zeros)
        rounded = DequantizeLinear (steps, scales, zeros)
        hidden = MatMul (x, rounded)
        small = QuantizeLinear (hidden, scale, zero)
        restored = DequantizeLinear (small, scale, zero)
        stored = DequantizeLinear (integers, scales, zeros)
        product = MatMul (restored, stored)
        y = Add (product, bias)
    }"""
    arrays = {"kernel": floats(2, 2), "bias": floats(2), "scales": [0.01, 0.02], "scale": 0.02}
    integers = {"zeros": np.zeros(2, "int8"), "zero": np.int8(0), "integers": np.int8([[50, -9], [7, 80]])}
    program = assert_learns(
        onnx_file(tmp_path, text, **arrays, **integers), {"x": floats(5, 2)}, "kernel bias"
    )
    assert "Where" not in types_in(program.prune())


@pytest.mark.parametrize("name", ["trained_eagerly-0", "converted-0"])
def test_paddles_quantization_ranges_are_not_parameters(name, tmp_path):
    case = recordings.recording("quantized", "legacy", name)
    program = loaded(case, tmp_path)
    case.check(session_of(program))
    parameters = names_of_parameters(program)
    assert parameters
    assert not [name for name in parameters if "scale" in name or "zero" in name]


def test_a_built_program_keeps_its_own_choice_of_parameters(tmp_path):
    built = classifier()
    built.program["linear/bias"].stop_gradient = True
    built.program.prune([built.logits]).save(tmp_path / "built.gfp")
    program = graphferry.load(tmp_path / "built.gfp", trainable=True)
    assert names_of_parameters(program) == names_of_parameters(built.program)


def test_a_model_that_cannot_be_exported_is_refused_with_a_way_out(tmp_path):
    graph = tensorflow_files.placeholder("x", 2), tensorflow_files.node("y", "Unheard", "x")
    with pytest.raises(GraphferryError, match=r"(?s)cannot make .* trainable.*tf.Unheard.*prune\(outputs"):
        graphferry.load(tensorflow_files.write_graph(tmp_path, *graph), trainable=True)


def test_weights_in_half_precision_are_trained_in_float32(tmp_path):
    text = """g (float16[n, 2] x) => (float[n, 2] y) {
        product = MatMul (x, kernel)
        wide = Cast <to = 1> (product)
        shift = Cast <to = 1> (bias)
        y = Add (wide, shift)
    }"""
    arrays = {"kernel": np.float16([[1, 0.5], [-2, 4]]), "bias": np.float16([1000, 2000])}
    file = onnx_file(tmp_path, text, **arrays)
    program = assert_learns(file, {"x": np.float16([[1, 2]])}, "kernel bias")
    assert {weight.dtype.name for weight in program.parameters()} == {"float32"}


def test_a_models_noise_resumes_from_a_save_and_is_exported_as_it_was(tmp_path):
    text = """g (float[n, 2] x) => (float[n, 2] y) {
        steps = Constant <value = int64 {2}> ()
        y = Loop (steps, , x) <body = b (int64 i, bool on, float[n, 2] v) => (bool still, float[n, 2] w) {
            still = Identity (on)
            product = MatMul (v, kernel)
            noise = RandomNormalLike (product)
            w = Mul (product, noise)
        }>
    }"""
    program = graphferry.load(onnx_file(tmp_path, text, kernel=floats(2, 2)), trainable=True)
    ir.optim.SGD(0).minimize(program["y"].sum())
    feeds, step = {"x": floats(3, 2)}, session_of(program)
    first = step(feeds)
    program.save(tmp_path / "noisy.gfp")
    second = step(feeds)
    assert (first[0] != second[0]).all()
    np.testing.assert_equal(run(graphferry.load(tmp_path / "noisy.gfp"), feeds), second)
    assert {"RandomNormalLike", "BitShift"} & set(types_in(program.prune())) == {"RandomNormalLike"}


def test_pruning_a_loaded_program_does_not_lower_it(tmp_path, monkeypatch):
    monkeypatch.setattr("graphferry.exporter.loading.complete_types", pytest.fail)
    program = loaded(FROZEN, tmp_path, trainable=False)
    assert program.prune(inputs=["features"]).inputs == ("features",)
