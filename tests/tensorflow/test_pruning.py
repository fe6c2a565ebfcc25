"""What pruning leaves of TensorFlow's graphs. test_rules.py checks the answers of the same recordings."""

import numpy as np
import onnx
import pytest

import graphferry
from graphferry import GraphferryError
from graphferry.ir import Role
from support.tensorflow_files import constant, function, node, placeholder, recording, write_graph


def pruned(name, folder, family="pruning", **changes):
    given = recording(family, name).arguments(folder) | changes
    program = graphferry.load(given["source"], signature=given.get("signature"))
    before = str(program)
    result = program.prune(given.get("outputs"), given.get("inputs"), given.get("bind"))
    assert str(program) == before
    assert str(result.prune()) == str(result)
    return result


def types(program):
    return {operator.type for operator in program.operators()} - {"copy", "constant"}


def test_an_output_may_be_an_input_a_weight_or_an_identity_and_be_named_twice(tmp_path):
    graph = write_graph(
        tmp_path, placeholder("x", 2), constant("w", "float_val: 3", 2), node("same", "Identity", "x")
    )
    result = graphferry.export(graph, tmp_path / "out", outputs=["x:0", "w", "same", "same:0"])
    assert list(result.outputs) == ["x:0", "w", "same", "same:0"]
    answers = graphferry.Session(tmp_path / "out").run({"x:0": [1, 2]})
    np.testing.assert_array_equal(answers, [[1, 2], [3, 3], [1, 2], [1, 2]])


def test_a_cut_at_one_port_leaves_the_other_computed(tmp_path):
    program = pruned("cut_at_one_port-0", tmp_path)
    assert program.inputs == ("x0", "split:1")
    assert "Split" in types(program)


def test_a_cut_keeps_the_shape_that_the_part_before_it_gives(tmp_path):
    given = recording("pruning", "cut_with_no_recorded_shape-0").arguments(tmp_path)
    assert graphferry.export(**given, out_dir=tmp_path / "out").inputs["Relu"].shape == (1, 4, 4, 3)


def test_what_a_queue_gives_becomes_an_input(tmp_path):
    program = pruned("cut_at_a_queue-0", tmp_path, inputs=None)
    assert (program.inputs, program["batch:1"].shape, types(program)) == (("batch:1",), (3, 2), {"Mul"})


@pytest.mark.parametrize("draw", [0, 1], ids=["If", "Switch"])
def test_a_bound_flag_leaves_no_branch_and_no_assignment(draw, tmp_path):
    assert types(pruned(f"batch_norm_under_a_flag-{draw}", tmp_path)) == {"FusedBatchNormV3"}


@pytest.mark.parametrize("draw", [0, 1], ids=["If", "Switch"])
def test_an_unbound_flag_that_updates_statistics_is_refused(draw, tmp_path):
    with pytest.raises(GraphferryError, match=r"earlier calls.*mean.*\n.*--bind is_training:0=false"):
        pruned(f"batch_norm_under_a_flag-{draw}", tmp_path, bind={}, inputs=None)


def test_batch_statistics_stay_with_a_note(tmp_path):
    assert "keeps batch statistics" in str(pruned("batch_statistics_after_a_convolution-0", tmp_path).report)


def test_a_check_passes_its_value_on(tmp_path):
    assert types(pruned("checked_numerics-0", tmp_path)) == {"Abs"}


@pytest.mark.parametrize("draw", [0, 1], ids=["If", "Switch"])
def test_an_assertion_goes_with_the_placeholder_that_it_reads(draw, tmp_path):
    program = pruned(f"assertion_on_another_placeholder-{draw}", tmp_path, bind={}, inputs=None)
    assert (program.inputs, types(program)) == (("x0:0",), {"Mul"})


def test_a_flag_is_never_guessed(tmp_path):
    program = pruned("branch_that_returns_a_constant-0", tmp_path)
    assert "--bind x1=VALUE" in str(program.report)


def test_a_function_and_a_table_both_stay(tmp_path):
    assert types(pruned("function_and_table-0", tmp_path)) == {"LookupTableFindV2", "Mul"}


def test_dropout_that_keeps_all_leaves_nothing_random(tmp_path):
    given = recording("pruning", "dropout_that_keeps_all-0").arguments(tmp_path)
    model = onnx.load(graphferry.export(**given, out_dir=tmp_path / "out").path)
    assert not any("Random" in n.op_type for n in model.graph.node)


def test_a_default_is_taken_unless_its_placeholder_is_an_input(tmp_path):
    assert pruned("placeholder_with_default-0", tmp_path, inputs=None).inputs == ("x0:0",)
    program = pruned("placeholder_with_default-0", tmp_path, inputs=["x0", "scale"])
    np.testing.assert_array_equal(graphferry.Session(program).run({"x0": [1, 2], "scale": [5, 7]}), [[5, 14]])


def test_training_goes_whatever_it_holds(tmp_path):
    program = pruned("python_on_the_training_side-0", tmp_path)
    assert types(program) == {"Mul"}
    assert program.report.removed[Role.OPTIMIZE] and program.report.removed[Role.BACKWARD]
    assert any("Momentum" in name for name in program.report.removed_weights)
    with pytest.raises(GraphferryError, match=r"PyFunc.*calls Python"):
        pruned("python_on_the_training_side-0", tmp_path, outputs=["loss"])


def test_a_slot_that_the_checkpoint_lacks_matters_only_if_it_is_needed(tmp_path):
    given = recording("pruning", "python_on_the_training_side-0").arguments(tmp_path)
    given["source"].write_bytes(given["source"].read_bytes().replace(b"scale/Momentum", b"scale/Velocity"))
    assert list(graphferry.export(**given, out_dir=tmp_path / "out").outputs) == ["y0"]
    with pytest.raises(GraphferryError, match="'scale/Velocity:0' is needed, but the model holds no value"):
        graphferry.load(given["source"]).prune(["scale/Velocity"])


@pytest.mark.parametrize("draw", [0, 1], ids=["reference", "resource"])
def test_a_counter_is_refused_by_name(draw, tmp_path):
    with pytest.raises(GraphferryError, match="earlier calls: 'calls:0'"):
        pruned(f"counter-{draw}", tmp_path)


def test_another_signatures_writes_are_not_seen(tmp_path):
    assert "AssignSubVariableOp" not in types(pruned("trainable", tmp_path, "saved_models"))
    with pytest.raises(GraphferryError, match="earlier calls"):
        pruned("trainable", tmp_path, "saved_models", signature="train")


def test_a_sum_over_replicas_is_refused(tmp_path):
    graph = write_graph(tmp_path, placeholder("x", 2), node("y", "NcclAllReduce", "x", T="type: DT_FLOAT"))
    with pytest.raises(GraphferryError, match=r"NcclAllReduce.*one replica"):
        graphferry.load(graph).prune(["y"])


def test_a_long_chain_needs_no_recursion(tmp_path):
    chain = [node(f"n{i + 1}", "Identity", f"n{i}") for i in reversed(range(3000))]
    program = graphferry.load(write_graph(tmp_path, *chain, placeholder("n0", 1))).prune()
    assert [output.name for output in program.outputs] == ["n3000:0"]


@pytest.mark.parametrize("name", ["tables", "trainable"])
def test_a_loaded_model_runs_whole_and_survives_saving(name, tmp_path):
    recorded = recording("saved_models", name)
    given = recorded.arguments(tmp_path)
    graphferry.load(given["source"], signature=given.get("signature")).save(tmp_path / "model.gfp")
    recorded.check(graphferry.Session(graphferry.load(tmp_path / "model.gfp")).run)


def frozen_branch(*more):
    """As `tf.cond(p, lambda: -x, lambda: 1.0)` writes it."""
    return [
        placeholder("x", 2),
        node("p", "Placeholder", dtype="type: DT_BOOL"),
        node("cond/Switch", "Switch", "p", "p"),
        node("cond/switch_t", "Identity", "cond/Switch:1"),
        node("cond/switch_f", "Identity", "cond/Switch"),
        node("cond/pred_id", "Identity", "p"),
        node("cond/Neg/Switch", "Switch", "x", "cond/pred_id"),
        node("cond/Neg", "Neg", "cond/Neg/Switch:1"),
        constant("cond/one", "float_val: 1", 2).replace('op: "Const"', 'op: "Const" input: "^cond/switch_f"'),
        node("cond/Merge", "Merge", "cond/one", "cond/Neg", N="i: 2"),
        *more,
    ]


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ([node("y", "Identity", "cond/Merge")], ["y:0"]),
        ([], ["cond/Merge:0"]),
        (
            [node("other/pred_id", "Identity", "p"), node("other/Switch", "Switch", "x", "p")],
            ["cond/Merge:0"],
        ),
    ],
)
def test_what_steers_a_branch_is_no_output_of_a_frozen_graph(more, expected, tmp_path):
    result = graphferry.export(write_graph(tmp_path, *frozen_branch(*more)), tmp_path / "out")
    assert list(result.outputs) == expected
    for flag, answer in ((True, [-2, -3]), (False, [1, 1])):
        np.testing.assert_array_equal(
            graphferry.Session(tmp_path / "out").run({"x:0": [2, 3], "p:0": flag}), [answer]
        )


def test_an_argument_that_a_function_ignores_is_no_output_of_a_frozen_graph(tmp_path):
    ignoring = function("f", constant("one", "float_val: 1"), "one:output:0")
    parts = placeholder("x", 2), node("one", "f", "x"), node("y", "Add", "x", "one"), ignoring
    assert [output.name for output in graphferry.load(write_graph(tmp_path, *parts)).outputs] == ["y:0"]


def test_a_generators_state_is_drawn_anew_for_each_call(tmp_path):
    program = pruned("sampler", tmp_path, "saved_models", bind=None)
    assert "answers differ from call to call" in str(program.report)
    session, x = graphferry.Session(program), np.zeros((40, 3), "float32")
    (normal, uniforms), (next_normal, next_uniforms) = (session.run({"x": x}) for _ in range(2))
    assert not np.allclose(normal, next_normal) and not np.allclose(uniforms, next_uniforms)
    # Each is within six standard errors. The same draw 41 times over would have a deviation of 12.
    assert (normal.mean(), normal.std()) == pytest.approx((0, 1), abs=0.4)
    assert (uniforms.mean(), uniforms.std()) == pytest.approx((41 / 2, (41 / 12) ** 0.5), abs=1.1)


def test_a_state_that_is_more_than_a_seed_is_refused(tmp_path):
    with pytest.raises(GraphferryError, match=r"earlier calls: '.*seed_generator_state:0'"):
        pruned("sampler_that_shows_its_state", tmp_path, "saved_models", bind=None)
