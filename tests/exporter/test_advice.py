"""Each kind of advice is followed: its flags are taken from the message, and the result is run."""

import functools
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphferry
from graphferry import ir
from graphferry.exporter.advice import trial
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir import ops
from support.advice import Refused
from support.inspecting import inspect
from support.paddle_files import LegacyModel
from support.programs import floats
from support.tensorflow_files import (
    constant,
    function,
    node,
    placeholder,
    recording,
    shape,
    write_graph,
    write_saved_model,
)

X, Z = floats(2, 3), floats(2, 3, seed=1)
FLOAT = "type: DT_FLOAT"
close = functools.partial(assert_allclose, atol=1e-6)


@pytest.fixture
def refused(tmp_path):
    """Export a model, a program or the nodes of a graph, which must be refused."""

    def export(model, *flags):
        if isinstance(model, list):
            model = write_graph(tmp_path, *model)
        elif isinstance(model, LegacyModel):
            model = model.save(tmp_path / "model")
        elif isinstance(model, ir.Program):
            model.save(tmp_path / "model.gfp")
            model = tmp_path / "model.gfp"
        return Refused(model, tmp_path / "out", *flags)

    return export


def integers(name, *sizes):
    return node(name, "Placeholder", dtype="type: DT_INT32", shape=f"shape {{ {shape(*sizes)} }}")


def unary(name, op, x, **attributes):
    return node(name, op, x, T=FLOAT, **attributes)


# Cuts


def test_every_problem_is_listed_at_once_and_one_cut_avoids_them_all(refused):
    model = LegacyModel().data("x").op("exp", {"X": "x"}, {"Out": "e"})
    model.op("decode", {"X": "e"}, {"Out": "a"}).op("decode", {"X": "a"}, {"Out": "b"})
    model.op("relu", {"X": "b"}, {"Out": "c"}, fuse_relu=True)
    model.op("abs", {"X": "c", "Extra": "x"}, {"Out": "d"}).op("tanh", {"X": "d"}, {"Out": "y"}).fetch("y")
    export = refused(model)
    assert export.message.partition("model: ")[2].splitlines() == [
        "3 problems",
        "",
        "  paddle.decode has no rule (2 operators, first: a)",
        "    Write your own rule, as docs/rules.md shows, and load it:  --plugin my_rules.py",
        "",
        "  paddle.relu has the attribute fuse_relu=True, which its rule does not handle (1 operator: c)",
        "  paddle.abs has the input Extra, which its rule does not handle (1 operator: d)",
        "",
        "  Start the model after them:  --inputs d",
        "  End the model before them:  --outputs e",
    ]
    close(export.follow("Start")({"d": X}), [np.tanh(X)])
    close(export.follow("End")({"x": X}), [np.exp(X)])


def test_a_cut_names_every_result_that_is_read_and_the_inputs_that_are_still_needed(refused):
    model = LegacyModel().data("x").data("z")
    model.op("halve", {"X": "x"}, {"A": "a", "B": "b c", "Unread": "unread"})
    model.op("elementwise_sub", {"X": "a", "Y": "b c"}, {"Out": "d"})
    export = refused(model.op("elementwise_mul", {"X": "d", "Y": "z"}, {"Out": "y"}).fetch("y"))
    assert export.flags("Start") == "--inputs 'z,a,b c'"
    assert "End" not in export.message  # Nothing would be left.
    close(export.follow("Start")({"z": Z, "a": X, "b c": Z}), [(X - Z) * Z])


def test_an_end_keeps_the_outputs_that_have_no_problem(refused):
    model = LegacyModel().data("x").op("exp", {"X": "x"}, {"Out": "e"}).op("odd", {"X": "e"}, {"Out": "a"})
    export = refused(model.op("abs", {"X": "x"}, {"Out": "b"}).fetch("a").fetch("b"))
    assert "Start" not in export.message
    close(export.follow("End")({"x": X}), [abs(X), np.exp(X)])


def test_a_handle_is_not_fed_and_is_in_no_branch_or_loop(refused):
    export = refused(
        [
            placeholder("x", -1, 3),
            node("table", "LoadForest"),
            node("votes", "RunForest", "x", "table"),
            unary("known", "Identity", "votes"),
            unary("y", "Neg", "known"),
        ]
    )
    assert "branch" not in export.message
    close(export.follow("Start")({"known:0": X}), [-X])


def test_a_cut_passes_a_problem_that_the_first_one_hid(refused):
    model = LegacyModel().data("x").op("odd", {"X": "x"}, {"Out": "a"})
    model.op("dropout", {"X": "a"}, {"Mask": "mask", "Out": "b"})
    export = refused(model.op("tanh", {"X": "mask"}, {"Out": "y"}).fetch("y"))
    close(export.follow("Start")({"mask": X}), [np.tanh(X)])


def test_a_cut_gives_a_new_input_the_rank_that_it_needs(refused):
    export = refused(
        [
            placeholder("x", -1, 3),
            unary("a", "Relu", "x", leak="f: 0.5"),
            unary("y", "Unpack", "a", num="i: 1", axis="i: -1"),
            constant("bias", "float_val: [1, 2]", 2),
            node("z", "BiasAdd", "y", "bias", T=FLOAT, data_format='s: "NCHW"'),
        ]
    )
    assert export.flags("Start") == "--inputs a:0 --shape a:0=-1,-1,-1,-1"
    a = floats(1, 2, 3, 1)
    close(export.follow("Start")({"a:0": a}), [a[..., 0] + [[1], [2]]])


def test_a_cut_goes_around_the_branch_that_holds_the_problem(refused):
    export = refused(
        [
            placeholder("x", -1, 3),
            node("flag", "Placeholder", dtype="type: DT_BOOL", shape="shape {}"),
            unary("e", "Exp", "x"),
            node(
                "choice",
                "StatelessIf",
                "flag",
                "e",
                Tin="list { type: DT_FLOAT }",
                Tout="list { type: DT_FLOAT }",
                then_branch='func { name: "f" }',
                else_branch='func { name: "g" }',
            ),
            unary("y", "Neg", "choice"),
            function("f", unary("r", "Relu", "x", leak="f: 0.5"), "r:activations:0"),
            function("g", unary("r", "Relu", "x"), "r:activations:0"),
        ]
    )
    close(export.follow("Start the model after the branch that it is in")({"choice:0": X}), [-X])
    close(export.follow("End the model before the branch")({"x:0": X}), [np.exp(X)])


def test_a_cut_does_not_name_a_value_that_is_overwritten(refused):
    model = LegacyModel().data("x").op("exp", {"X": "x"}, {"Out": "e"}).op("abs", {"X": "e"}, {"Out": "h"})
    model.op("odd", {"X": "h"}, {"Out": "h"}).op("relu", {"X": "h"}, {"Out": "h"})
    export = refused(model.op("tanh", {"X": "h"}, {"Out": "y"}).fetch("y"))
    close(export.follow("Start")({"h": X}), [np.tanh(X)])
    close(export.follow("End")({"x": X}), [np.exp(X)])


def test_a_cut_says_which_options_no_longer_apply(refused):
    model = LegacyModel().data("x").op("odd", {"X": "x"}, {"Out": "a"}).op("abs", {"X": "a"}, {"Out": "y"})
    export = refused(model.fetch("y"), "--shape", "x=2,3")
    del export.arguments[1:]
    close(export.follow("leave out your options for x")({"a": X}), [abs(X)])


def test_python_code_is_cut_off(refused):
    types = {"Tin": "list { type: DT_FLOAT }", "Tout": "list { type: DT_FLOAT }"}
    calls = [node(name, "PyFunc", "x", token='s: "f"', **types) for name in "ab"]
    export = refused([placeholder("x", -1, 3), *calls, node("y", "Sub", "a", "b", T=FLOAT)])
    assert "it calls Python code, which is not in the file (2 operators" in export.message
    close(export.follow("Start")({"a:0": X, "b:0": Z}), [X - Z])


def test_trials_end_on_a_model_that_is_too_large_for_them(refused, monkeypatch):
    monkeypatch.setattr(trial, "_PATIENCE", 0)
    monkeypatch.setattr(trial, "_FEWEST_TRIALS", 1)
    model = LegacyModel().data("x").op("exp", {"X": "x"}, {"Out": "e"}).op("odd", {"X": "e"}, {"Out": "a"})
    export = refused(model.op("abs", {"X": "a"}, {"Out": "y"}).fetch("y"))
    assert [*export.advice.values()] == ["--plugin my_rules.py", "--inputs a"]


# Many problems


def test_problems_that_differ_only_in_a_value_are_one(refused):
    model = LegacyModel().data("v0")
    for i in range(105):
        model.op(("relu", "tanh", "abs")[i % 3], {"X": f"v{i}"}, {"Out": f"v{i + 1}"}, threshold_x=i / 7)
    lines = refused(model.fetch("v105")).message.splitlines()
    assert lines[0].endswith("3 problems") and len(lines) == 7
    assert all("(35 operators, first: " in line for line in lines[2:5])
    assert lines[-1].strip() == "No cut of the model was found that avoids them"


def test_a_long_list_is_cut_short_and_inspect_has_all_of_it(refused):
    model = LegacyModel().data("v0")
    for i in range(40):
        model.op(f"odd_{i}", {"X": f"v{i}"}, {"Out": f"v{i + 1}"})
    export = refused(model.fetch("v40"))
    assert len(export.message.splitlines()) == 16 and "and 30 more" in export.message
    assert inspect(*export.arguments).stdout.count("has no rule") == 40


# Plugins, shapes and values


def test_a_missing_rule_can_come_from_a_plugin(refused, tmp_path, monkeypatch):
    export = refused([placeholder("x", -1, 3), unary("y", "Twice", "x")])
    monkeypatch.setattr(tf, "rules", {**tf.rules})
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_rules.py").write_text(
        "from graphferry.plugin import Emitter, Value, tf\n"
        "@tf.rule('Twice', ignores='T')\n"
        "def twice(op: Emitter, x: Value) -> Value:\n"
        "    return x * 2\n"
    )
    close(export.follow("Write your own rule")({"x:0": X}), [X * 2])


@pytest.mark.parametrize("flags", [(), ("--inputs", "x,axis")])
def test_the_input_behind_an_operand_that_must_be_constant_is_named(refused, flags):
    model = LegacyModel().data("x", (2, 3)).data("axis", (1,)).op("abs", {"X": "axis"}, {"Out": "a"})
    export = refused(model.op("concat", {"X": "x", "AxisTensor": "a"}, {"Out": "y"}).fetch("y"), *flags)
    assert [*export.advice.values()] == ["--inputs x --bind axis=VALUE" if flags else "--bind axis=VALUE"]
    close(export.follow("Fix", VALUE="1")({"x": X}), [X])


def test_the_input_whose_rank_is_needed_is_named(refused):
    export = refused(
        [
            node("x", "Placeholder", dtype=FLOAT),
            placeholder("scale", -1),
            node("a", "Mul", "x", "scale", T=FLOAT),
            constant("bias", "float_val: [1, 2]", 2),
            node("y", "BiasAdd", "a", "bias", T=FLOAT, data_format='s: "NCHW"'),
        ]
    )
    assert [*export.advice.values()] == ["--shape x:0=-1,-1,-1,-1"]
    x = floats(1, 2, 3, 3)
    close(export.follow("Fix")({"x:0": x, "scale:0": X[0]}), [x * X[0] + [[[1]], [[2]]]])


def test_the_sizes_that_are_needed_get_an_example(refused):
    export = refused(
        [
            placeholder("x", 1, 4, 4, 1),
            placeholder("filter", -1, -1, 1, 1),
            node(
                "y", "Conv2D", "x", "filter", T=FLOAT, strides="list { i: [1, 1, 1, 1] }", padding='s: "SAME"'
            ),
        ]
    )
    assert "--bind" not in export.message
    sizes = json.loads(f"[{export.flags('with your own sizes').removeprefix('--shape filter:0=')}]")
    (y,) = export.follow("Fix")({"x:0": floats(1, 4, 4, 1), "filter:0": np.zeros(sizes, "float32")})
    close(y, np.zeros((1, 4, 4, 1)))


def test_no_value_is_asked_for_where_the_operand_comes_from_the_data(refused):
    model = LegacyModel().data("x").op("mean", {"X": "x"}, {"Out": "a"})
    export = refused(model.op("concat", {"X": "x", "AxisTensor": "a"}, {"Out": "y"}).fetch("y"))
    assert "needs a constant `axis`" in export.message and "--bind" not in export.message
    close(export.follow("End")({"x": X})[0], X.mean())


def test_a_later_opset_is_named(refused):
    export = refused(
        [integers("x", 2), node("y", "BitwiseAnd", "x", "x", T="type: DT_INT32")], "--opset", "13"
    )
    close(export.follow("Choose a later one")({"x:0": np.int32([5, 6])}), [[5, 6]])


def test_an_opset_that_onnxruntime_has_kernels_for_is_named(refused):
    with ir.Program() as program:
        x = ir.data("x", (1, 1, 4, 4))
        ops.roi_align(x, np.float32([[0, 0, 2, 2]]), np.int64([0]), name="y")
    export = refused(program, "--outputs", "y", "--opset", "22")
    close(export.follow("Choose an opset")({"x": np.ones((1, 1, 4, 4), "float32")}), [[[[[1]]]]])


def test_a_note_names_the_input_that_fixes_a_branch(tmp_path):
    with ir.Program() as program:
        x, flag = ir.data("x", (3,)), ir.data("flag", (), "bool")
        y = ir.cond(flag, lambda: -x, lambda: x * 2)
    (note,) = graphferry.export(program, tmp_path, outputs=[y]).report.notes
    name = note.partition("--bind ")[2].removesuffix("=VALUE")
    assert not graphferry.export(program, tmp_path, outputs=[y], bind={name: True}).report.notes
    close(graphferry.Session(tmp_path).run({"x": X[0]}), [-X[0]])


def test_an_operator_with_no_standard_form_is_exported_without_portable(refused):
    text = node("text", "Placeholder", dtype="type: DT_STRING", shape=f"shape {{ {shape(-1)} }}")
    export = refused([text, node("y", "StringToHashBucketFast", "text", num_buckets="i: 1")], "--portable")
    export.arguments.remove(export.message.partition("export without ")[2].split()[0])
    graphferry.export(*export.arguments, export.out)
    close(graphferry.Session(export.out).run({"text:0": np.array(["a"], object)}), [[0]])


# What pruning refuses


def stateful():
    with ir.Program() as program:
        x = ir.data("x", (3,))
        total, calls = ir.parameter("total", X[0]), ir.parameter("calls", np.float32(1))
        ops.identity((x + total) * calls, name="y")
        ir.assign(total, total + x)
        ir.assign(calls, calls + 1)
    return program


def test_all_state_is_named_and_the_caller_can_keep_it(refused):
    export = refused(stateful(), "--outputs", "y")
    assert "'total' and 'calls' are read, then changed" in export.message
    y, total, calls = export.follow("keep the state")({"x": Z[0], "total": Z[1], "calls": np.float32(3)})
    close([y, total], [(Z[0] + Z[1]) * 3, Z[0] + Z[1]])
    assert calls == 4
    close(export.follow("from the saved state")({"x": Z[0]}), [Z[0] + X[0]])


@pytest.mark.parametrize("flags", [(), ("--inputs", "x0,is_training")])
def test_the_mode_that_changes_no_statistics_is_named(refused, tmp_path, flags):
    recorded = recording("pruning", "batch_norm_under_a_flag-1")
    arguments = recorded.arguments(tmp_path / "model")
    export = refused(arguments["source"], "--outputs", ",".join(arguments["outputs"]), *flags)
    run = export.follow("Choose the mode")
    recorded.check(lambda feeds: run({"x0" if flags else "x0:0": x for x in feeds.values()}))


def test_all_missing_inputs_are_named(refused):
    with ir.Program() as program:
        ops.identity(ir.data("a", (3,)) * ir.data("b", ()) - ir.data("c", ()), name="y")
    export = refused(program, "--outputs", "y", "--inputs", "a")
    assert "'b' and 'c' are needed" in export.message
    close(export.follow("Add")({"a": X[0], "b": np.float32(2), "c": np.float32(1)}), [X[0] * 2 - 1])
    close(export.follow("fix", VALUE="2")({"a": X[0]}), [X[0] * 2 - 2])


LOSSES = {
    "squares": lambda x, y, wanted: (y - wanted) ** 2,
    "logarithms": lambda x, y, wanted: -wanted * ops.log(y + 1e-9) - (1 - wanted) * ops.log(1 - y),
    "autoencoder": lambda x, y, wanted: (y - x[:, :2]) ** 2,
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_training_programs_prediction_is_suggested_and_not_its_loss(refused, loss):
    with ir.Program() as program:
        x, wanted = ir.data("x", (None, 3)), ir.data("wanted", (None, 2))
        prediction = ops.sigmoid(x @ ir.parameter("w", Z.T))
        ir.optim.SGD(0.1).minimize(ops.reduce_mean(LOSSES[loss](x, prediction, wanted)))
    close(refused(program).follow("name the outputs")({"x": X}), [1 / (1 + np.exp(-X @ Z.T))])


def test_a_graph_with_no_inputs_has_a_likely_output_too(refused):
    export = refused([constant("c", "float_val: 2"), unary("y", "Neg", "c")])
    close(export.follow("name the outputs")({}), [-2])


def test_a_signature_for_inference_is_suggested(refused, tmp_path):
    nodes = placeholder("x", -1, 3), unary("loss", "Abs", "x"), unary("y", "Neg", "x")
    folder = write_saved_model(
        tmp_path / "m", *nodes, inputs={"x": "x:0"}, outputs={"y": "y:0"}, signature="predict"
    )
    fit = 'signature_def { key: "fit" value { outputs { key: "loss" value { name: "loss:0" } } } }'
    file = folder / "saved_model.pbtxt"
    file.write_text(file.read_text().replace("signature_def", f"{fit} signature_def"))
    close(refused(folder).follow("choose a signature")({"x": X}), [-X])


# `inspect` refuses what `export` does


def test_inspect_finds_what_only_onnxruntime_refuses(refused, monkeypatch):
    with ir.Program() as program:
        ops.atan(ir.data("x", (3,), "float64"), name="y")
    monkeypatch.setattr("graphferry.ir.onnx.emit.emitter.work_around", lambda *_: None)  # a gap unfilled
    export = refused(program, "--outputs", "y")
    assert "onnxruntime cannot load" in json.loads(inspect(*export.arguments, "--json").stdout)["obstacle"]
    assert json.loads(inspect(*export.arguments, "--json", "--no-check").stdout)["obstacle"] is None


def test_inspect_finds_weights_that_are_damaged(refused, tmp_path):
    arguments = recording("saved_models", "sharded").arguments(tmp_path / "model")
    for file in (tmp_path / "model").rglob("*.data-*"):
        file.write_bytes(bytes(file.stat().st_size))
    assert "checksum" in refused(arguments["source"]).message
