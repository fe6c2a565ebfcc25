"""Pruning: the programs on which frameworks' own pruning has gone wrong, and more."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import ops
from support.paddle_files import LegacyModel
from support.programs import classifier, classifier_by_hand, floats, foreign, run, types_in

X = floats(2, 3)


def prune(program, *args, **kwargs):
    """Prune, and check what holds for every program."""
    before = str(program), program.version
    small = program.prune(*args, **kwargs)
    assert (str(program), program.version) == before
    assert small.finalized
    assert {operator.role for operator in small.operators()} <= {ir.Role.FORWARD}
    again = small.prune()
    assert str(again) == str(small)
    assert (again.inputs, again.report.removed) == (small.inputs, {})
    small.verify()
    return small


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


@pytest.fixture
def x():
    with ir.Program(seed=3):
        yield ir.data("x", ("n", 3))


def test_training_goes_and_the_trained_weights_stay():
    model = classifier(ir.optim.Adam(ir.optim.cosine_decay(0.05, 10), clip_norm=1.0))
    first = model.program["linear/weight"].numpy()
    for _ in range(3):
        run(model.program, model.batch, [])
    small = prune(model.program, [model.logits])
    assert small.inputs == ("pixels",)
    assert not any("optimizer" in variable.meta for variable in small.variables())
    assert not np.array_equal(small["linear/weight"].numpy(), first)
    assert set(small.report.removed) == {"forward", "loss", "backward", "optimize", "schedule"}
    assert small.report.removed_inputs == ("label",)
    pixels = model.batch["pixels"]
    close(run(small, {"pixels": pixels})[0], classifier_by_hand(model.program, pixels))


def test_an_activation_in_place_stays(x):
    y = x * 2
    ir.assign(y, ops.relu(y))
    close(run(prune(x.program, [y]), {"x": X})[0], np.maximum(2 * X, 0))


def test_a_write_to_the_input_stays(x):
    ir.assign(x, x * 10)
    close(run(prune(x.program, [ops.abs(x)], [x]), {"x": X})[0], abs(10 * X))


def test_a_dead_write_goes_with_its_input(x):
    t = ops.exp(ir.data("label", ("n", 3)))
    ir.assign(t, ops.tanh(x))
    small = prune(x.program, [ops.abs(t)])
    assert "Exp" not in types_in(small)
    assert small.inputs == ("x",)
    close(run(small, {"x": X})[0], abs(np.tanh(X)))


def test_a_read_sees_the_value_before_a_later_write(x):
    t = x - 1
    y = ops.abs(t)
    ir.assign(t, x * 5)
    close(run(prune(x.program, [y, t]), {"x": X}), [abs(X - 1), 5 * X])


def test_a_scale_of_one_with_a_bias_stays(tmp_path):
    model = LegacyModel().data("x").op("scale", {"X": "x"}, {"Out": "y"}, scale=1.0, bias=1.0)
    close(run(prune(graphferry.load(model.save(tmp_path)), ["y"]), {"x": X})[0], X + 1)


def test_an_output_may_be_an_input_a_weight_an_identity_or_repeated(x, tmp_path):
    weight = ir.parameter("w", np.arange(3, dtype="float32"))
    outputs = [x, weight, ops.identity(x, name="same"), ops.relu(x, name="y"), "y"]
    assert [output.name for output in prune(x.program, outputs).outputs] == ["x", "w", "same", "y", "y"]
    graphferry.export(x.program, tmp_path, outputs=outputs)
    results = graphferry.Session(tmp_path).run({"x": X}, ["x", "w", "same", "y"])
    for got, want in zip(results, [X, np.arange(3), X, np.maximum(X, 0)], strict=True):
        close(got, want)
    assert len(graphferry.Session(tmp_path).run({"x": X})) == 5


def test_a_needed_input_that_is_left_out_is_refused_with_the_path_to_it(x):
    y = ops.relu(ops.add(x, ir.data("k", (3,)), name="sum"), name="y")
    with pytest.raises(GraphferryError, match=r"'k' is needed \(y <- sum <- k\)"):
        x.program.prune([y], [x])


def test_a_named_input_stays_though_nothing_reads_it(x):
    spare = ir.data("spare", (1,))
    small = prune(x.program, [-x], [spare, x])
    assert small.inputs == ("spare", "x")
    assert "nothing reads the input 'spare'" in small.report.notes


def test_a_cut_at_one_port_of_several(x):
    left, right = ops.split(x, [1, 2], axis=1)
    small = prune(x.program, [left + right], [x, right])
    assert (small[right].is_data, small[right].shape) == (True, ("n", 2))
    close(run(small, {"x": X, right: np.ones((2, 2))})[0], np.tile(X[:, :1] + 1, 2))


def test_a_cut_at_a_constant_or_a_weight(x):
    two, weight = ir.constant(2.0), ir.parameter("w", np.float32(3))
    small = prune(x.program, [x * (two + 1) + weight], [x, two, weight])
    close(run(small, {"x": X, two: 4.0, weight: 1.0})[0], 5 * X + 1)


def test_a_cut_at_a_rewritten_variable_means_its_last_write(x):
    t = x + 1
    early = ops.neg(t)
    ir.assign(t, x * 2)
    small = prune(x.program, [early, ops.abs(t)], [x, t])
    close(run(small, {"x": X, t: -np.ones((2, 3))}), [-(X + 1), np.ones((2, 3))])


def test_a_loop_keeps_only_the_state_that_its_result_needs(x):
    def step(i, a, b, c):
        return i + 1, a + b, b * 2, ops.cos(c)

    _, a, _, _ = ir.while_loop(lambda i, *_: i < 3, step, [0, x, x, x])
    small = prune(x.program, [a])
    assert "Cos" not in types_in(small)
    assert [len(op.outputs) for op in small.operators() if op.type == "while"] == [3]
    close(run(small, {"x": X})[0], 8 * X)


@pytest.mark.parametrize("flag", [False, True])
def test_branches_that_write_are_empty_or_hold_loops(x, flag):
    pred = ir.data("flag", (), "bool")
    ir.cond(pred, lambda: ops.exp(x), lambda: ops.sin(x))
    ir.cond(pred, lambda: ir.assign(x, x + 1))
    y = ir.cond(
        pred, lambda: ir.while_loop(lambda i, v: i < 2, lambda i, v: (i + 1, v * 3), [0, x])[1], lambda: x
    )
    small = prune(x.program, [y])
    assert not {"Exp", "Sin"} & set(types_in(small))
    close(run(small, {"x": X, "flag": flag})[0], (X + 1) * 9 if flag else X)


def test_a_gradient_that_the_output_needs_stays(x):
    (slope,) = ir.gradients(ops.reduce_sum(x * x * x), [x])
    close(run(prune(x.program, [x - slope]), {"x": X})[0], X - 3 * X**2)


def test_a_gradient_follows_dropout_and_batch_norm_into_inference(x):
    y = ir.nn.dropout(ir.nn.batch_norm(x), 0.5)
    x.program.set_weight("batch_norm/variance", [4, 9, 16])
    (slope,) = ir.gradients(ops.reduce_sum(y * y), [x])
    close(run(prune(x.program, [slope]), {"x": X})[0], 2 * X / (np.array([4, 9, 16]) + 1e-5))


@pytest.mark.parametrize("role", [ir.Role.RPC, ir.Role.DISTRIBUTED, ir.Role.OPTIMIZE, ir.Role.SCHEDULE])
def test_a_weight_is_read_as_stored_whatever_training_writes_first(x, role):
    weight = ir.parameter("w", np.float32(3))
    foreign(x.program, "recv", [], weight, role)
    small = prune(x.program, [x * weight])
    close(run(small, {"x": X})[0], 3 * X)
    assert small.report.removed == {role: 1}


def test_both_of_paddles_dropout_modes(tmp_path):
    model = LegacyModel().data("x")
    for mode in ("upscale_in_train", "downgrade_in_infer"):
        attributes = {"dropout_prob": 0.25, "dropout_implementation": mode, "is_test": False}
        model.op("dropout", {"X": "x"}, {"Mask": f"{mode}.mask", "Out": mode}, **attributes)
    small = prune(graphferry.load(model.save(tmp_path)), ["upscale_in_train", "downgrade_in_infer"])
    close(run(small, {"x": X}), [X, 0.75 * X])


def test_dropout_inside_a_loop(x):
    _, y = ir.while_loop(lambda i, v: i < 2, lambda i, v: (i + 1, ir.nn.dropout(v, 0.25)), [0, x])
    small = prune(x.program, [y])
    assert not any(variable.persistable for variable in small.variables())
    close(run(small, {"x": X})[0], X)


def test_a_bound_condition_takes_the_branch_and_its_assignments_away(x):
    training, mean = ir.data("training", (), "bool"), ir.parameter("mean", np.ones(3, "float32"))

    def in_training():
        ir.assign(mean, 0.9 * mean + 0.1 * ops.reduce_mean(x, [0], keepdims=0))
        return x - ops.reduce_mean(x, [0])

    y = ir.cond(~~training, in_training, lambda: x - mean)
    small = prune(x.program, [y], bind={training: False})
    assert not {"if", "ReduceMean"} & set(types_in(small))
    assert small.inputs == ("x",)
    close(run(small, {"x": X})[0], X - 1)


def test_an_unbound_condition_stays_an_input_with_a_hint(x):
    y = ir.cond(ir.data("training", (), "bool"), lambda: -x, lambda: x)
    small = prune(x.program, [y])
    assert small.inputs == ("x", "training")
    assert any("--bind training=" in note for note in small.report.notes)


def test_batch_statistics_stay_where_paddle_keeps_them(tmp_path):
    model = LegacyModel().data("x").weight("mean", [9] * 3).weight("variance", [9] * 3)
    outputs = {"Y": "y", "MeanOut": "mean", "VarianceOut": "variance"}
    model.op(
        "batch_norm", {"X": "x", "Mean": "mean", "Variance": "variance"}, outputs, trainable_statistics=True
    )
    small = prune(graphferry.load(model.save(tmp_path)), ["y"])
    assert "keeps batch statistics" in small.report.notes[0]
    close(run(small, {"x": X})[0], (X - X.mean(0)) / np.sqrt(X.var(0) + 1e-5))


def test_a_value_read_by_batch_norm_and_by_an_add(x):
    scaled = ir.nn.linear(x, 3, bias=False)
    y = ir.nn.batch_norm(scaled) + scaled
    x.program.set_weight("batch_norm/scale", [2, 3, 4])
    product = X @ x.program["linear/weight"].numpy()
    close(run(prune(x.program, [y]), {"x": X})[0], product * [2, 3, 4] / np.sqrt(1 + 1e-5) + product)


def test_operators_that_only_watch_pass_their_value_on(tmp_path):
    model = LegacyModel().data("x").op("print", {"In": "x"}, {"Out": "seen"})
    model.op("c_sync_calc_stream", {"X": "seen"}, {"Out": "seen"}).op("abs", {"X": "seen"}, {"Out": "y"})
    model.op("assert", {"Cond": "other"}, {}).data("other")
    small = prune(graphferry.load(model.save(tmp_path)), ["y", "seen"])
    assert small.inputs == ("x",)
    close(run(small, {"x": X}), [abs(X), X])


def test_a_branch_that_returns_a_constant(x):
    y = ir.cond(ops.reduce_sum(x) > 0, lambda: 1.0, lambda: -1.0)
    small = prune(x.program, [y])
    assert [run(small, {"x": sign * abs(X)})[0] for sign in (1, -1)] == [1, -1]


def test_calls_are_kept_and_unreached_functions_go(x):
    twice, unused = ir.function(lambda v: v * 2), ir.function(lambda v: ir.nn.linear(v, 3))
    unused(x)
    small = prune(x.program, [twice(twice(x))])
    assert not any(variable.persistable for variable in small.variables())
    close(run(small, {"x": X})[0], 4 * X)


@pytest.mark.parametrize(
    ("op_type", "attributes", "message"),
    [
        ("c_allreduce_sum", {"ring_id": 0}, "c_allreduce_sum .* one shard"),
        ("c_allgather", {"nranks": 2}, "c_allgather .* one shard"),
        ("distributed_lookup_table", {"table_names": ["words"]}, "words.* parameter servers"),
    ],
)
def test_a_forward_pass_that_needs_a_cluster_is_refused(tmp_path, op_type, attributes, message):
    model = LegacyModel().data("x").op(op_type, {"X": "x"}, {"Out": "y"}, **attributes)
    with pytest.raises(GraphferryError, match=message):
        graphferry.load(model.save(tmp_path)).prune(["y"])


def test_a_cluster_that_only_trains_leaves_no_trace(tmp_path):
    model = LegacyModel().data("x").weight("w", [1, 2, 3])
    model.op("c_comm_init", {}, {}, nranks=2).op("c_broadcast", {"X": "w"}, {"Out": "w"}, root=0, ring_id=0)
    model.op("recv", {}, {"Out": "w"}, op_role=4, epmap=["server:1"])
    model.op(
        "elementwise_mul", {"X": "x", "Y": "w"}, {"Out": "p"}, op_role_var=["w", "w@GRAD"], op_device="gpu:1"
    )
    model.op("c_allgather", {"X": "p"}, {"Out": "y"}, nranks=1)
    model.op("c_allreduce_sum", {"X": "w@GRAD"}, {"Out": "w@GRAD"}, op_role=1)
    model.op("send", {"X": "w@GRAD"}, {}, op_role=4).op("sgd", {"Param": "w"}, {"ParamOut": "w"}, op_role=2)
    small = prune(graphferry.load(model.save(tmp_path)), ["y"])
    assert types_in(small) == ["elementwise_mul", "copy"]
    assert not any(op.attributes or "serves" in op.meta or "device" in op.meta for op in small.operators())
    close(run(small, {"x": X})[0], X * [1, 2, 3])


def test_unknown_operators_and_missing_state_on_the_training_side_do_not_matter(x, tmp_path):
    weight = ir.parameter("w", np.float32(2))
    y = x * weight
    moment = x.program.add(ir.Variable(x.program, "moment", weight.type, persistable=True))
    gradient = foreign(x.program, "mystery_grad", [y], "g", ir.Role.BACKWARD)
    foreign(x.program, "mystery_step", [weight, gradient, moment], weight, ir.Role.OPTIMIZE)
    graphferry.export(x.program, tmp_path, outputs=[y])
    close(graphferry.Session(tmp_path).run({"x": X})[0], 2 * X)
    with pytest.raises(GraphferryError, match="'moment' is needed, but the model holds no value"):
        x.program.prune([x * moment])


def test_an_inference_model_is_unchanged(tmp_path):
    model = LegacyModel().op("feed", {}, {"Out": "b"}, col=1).op("feed", {}, {"Out": "a"}, col=0)
    program = graphferry.load(model.op("relu", {"X": "b"}, {"Out": "y"}).fetch("y").save(tmp_path))
    small = prune(program)
    assert (small.inputs, small.outputs, types_in(small)) == (("a", "b"), program.outputs, ["relu"])


def test_the_seed_flags_collections_and_sources_are_kept(x):
    x.stop_gradient = True
    dropped, y = ops.exp(x), ir.cond(ir.data("flag", (), "bool"), lambda: ops.sin(x), lambda: x)
    x.program.add_to_collection("watched", dropped, y)
    small = prune(x.program, [y])
    assert (small.seed, small.passes) == (3, ("prune",))
    assert (small["x"].is_data, small["x"].need_check_feed, small["x"].stop_gradient) == (True, True, True)
    assert [variable.name for variable in small.collection("watched")] == [y.name]
    assert [op.meta["source"] for op in small.operators()] == [(0, 1), (1, 0)]


@pytest.mark.slow
def test_a_chain_far_longer_than_the_recursion_limit(x):
    y, length = x, 100_000
    for _ in range(length):
        y = -y
    assert len(x.program.prune([y]).operators()) == length


def test_an_answer_that_depends_on_earlier_calls_is_refused(x):
    calls = ir.parameter("calls", np.float32(0))
    y = x + calls
    ir.assign(calls, calls + 1)
    with pytest.raises(GraphferryError, match="earlier calls: 'calls'"):
        x.program.prune([y])
    close(run(prune(x.program, [y], bind={"calls": 5}), {"x": X})[0], X + 5)


def test_a_weight_that_is_set_before_it_is_read_is_only_a_value(x):
    scratch = ir.parameter("scratch", np.zeros(3, "float32"))
    ir.assign(scratch, x[0])
    close(run(prune(x.program, [x + scratch]), {"x": X})[0], X + X[0])


def test_the_result_of_an_optimizer_step_is_refused():
    program = classifier().program
    update = next(op for op in program.operators() if op.role is ir.Role.OPTIMIZE and op.type == "Sub")
    with pytest.raises(GraphferryError, match="result of an optimizer step"):
        program.prune(update.outputs)


def test_a_random_operator_stays_with_a_note(x):
    small = prune(x.program, [ops.random_normal_like(x, name="noise")])
    assert "RandomNormalLike (noise" in small.report.notes[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"outputs": ["logit"]}, "no variable 'logit'. Did you mean 'logits'"),
        ({"outputs": ["logits"], "inputs": ["pixel"]}, "Did you mean 'pixels'"),
        ({"outputs": ["logits"], "inputs": ["pixels", "pixels"]}, "named twice"),
        ({"outputs": ["loss"], "bind": {"label": [0.5]}}, "cannot bind 'label'.* does not fit int64"),
        (
            {"outputs": ["loss"], "bind": {"pixels": [1.0]}},
            r"cannot bind 'pixels': it is float32\[batch, 8\]",
        ),
        ({}, "name the outputs.* --outputs logits\n"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    with pytest.raises(GraphferryError, match=message):
        classifier().program.prune(**arguments)
