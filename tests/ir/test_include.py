"""One program inside another."""

from pathlib import Path

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir.types import Type
from graphferry.ir.weights import StoredArray
from graphferry.server import Client, Server, Settings
from support.paddle_files import LegacyModel
from support.programs import classifier, classifier_by_hand, floats, foreign, run
from support.recordings import Recording, recording
from support.serving import write_model

TESTS = Path(__file__).parents[1]
WEIGHT = floats(80, 80) / 9  # too large to be folded


def layer(shape=("n", 80), weight=lambda: ir.parameter("w", WEIGHT)):
    with ir.Program(seed=1) as program:
        ir.ops.tanh(ir.data("x", shape) @ weight(), name="y")
    return program.prune(["y"])


def apply(part, x):
    (y,) = ir.include(part, {"x": x}).values()
    return y


def by_hand(x, times=1):
    return x if times == 0 else by_hand(np.tanh(x @ WEIGHT), times - 1)


def format_of(file):
    return file.read_bytes()[8]


def test_four_kinds_of_model_in_one_program_each_give_their_own_answer(tmp_path):
    """Paddle 2 rounds a half away from zero, and the other three round it to even."""
    recordings = {
        "paddle_2": recording("unary", "legacy", "rounding-0"),
        "paddle_3": recording("unary", "pir", "rounding-0"),
        "tensorflow": Recording(TESTS / "tensorflow/recorded/unary.npz", "real_functions-0"),
    }
    parts = {}
    for name, case in recordings.items():
        options = case.arguments(tmp_path / name)
        parts[name] = graphferry.load(options["source"]).prune(options.get("outputs"), options.get("inputs"))
    rounding = "g (float[N] x) => (float[N] y) { y = Round(x) }"
    parts["onnx"] = graphferry.load(write_model(tmp_path / "round.onnx", rounding))
    outputs = {}
    with ir.Program() as program:
        for name, part in parts.items():
            feeds = {x: ir.data(f"{name}.{x}", part[x].shape, part[x].dtype) for x in part.inputs}
            outputs[name] = [y.name for y in ir.include(part, feeds, name=name).values()]
    program.prune([y for own in outputs.values() for y in own]).save(tmp_path / "all.gfp")
    graphferry.export(graphferry.load(tmp_path / "all.gfp"), tmp_path / "all")

    feeds = {f"{name}.{x}": a for name, case in recordings.items() for x, a in case.entries("in0:").items()}
    feeds["onnx.x"] = np.float32([0.5, 1.5, 2.5])
    for name in ("paddle_2", "paddle_3"):  # They round a quarter of this, so their answers differ.
        assert 2 in feeds[f"{name}.x0"]
    with (
        Server(Settings(tmp_path / "all", grpc_port=0, http_port=0)) as server,
        Client(server.grpc_address) as client,
    ):
        assert client.infer("all", feeds)["onnx/y"].tolist() == [0, 2, 2]
        for name, case in recordings.items():

            def served(own, name=name):
                answers = client.infer("all", feeds | {f"{name}.{x}": a for x, a in own.items()})
                return [answers[y] for y in outputs[name]]

            case.check(served)


def test_format_2_still_opens():
    """It holds a Paddle 2 `round` and a Paddle 3.3 one, whose sum is scaled by an optional input."""
    program = graphferry.load(TESTS / "samples/program-2.gfp")
    assert [y.tolist() for y in run(program, {"x": [[0.5, 2.5]]})] == [[[1, 3]], [[0, 2]], [[10, 50]]]
    assert run(program, {"x": [[0.5, 2.5]], "scale": 2})[2].tolist() == [[2, 10]]


def test_a_file_has_the_lowest_format_that_holds_its_program(tmp_path):
    LegacyModel().data("x").op("relu", {"X": "x"}, {"Out": "y"}).fetch("y").save(tmp_path)
    paddle = graphferry.load(tmp_path)
    cases = [
        (lambda: apply(layer(), ir.data("x", (1, 80))), 1),
        (lambda: apply(paddle, ir.data("x", (1, 3))), 2),
        (lambda: ir.data("x", (), default=1), 2),
    ]
    for build, expected in cases:
        with ir.Program() as program:
            build()
        program.save(tmp_path / "p.gfp")
        assert format_of(tmp_path / "p.gfp") == expected
    paddle.save(tmp_path / "p.gfp")
    assert format_of(tmp_path / "p.gfp") == 1


def test_a_release_survives_a_second_include_and_a_host_of_another(tmp_path):
    LegacyModel().data("x").op("round", {"X": "x"}, {"Out": "y"}).fetch("y").save(tmp_path)
    part = graphferry.load(tmp_path)
    for _ in range(2):
        with ir.Program() as host:
            y = apply(part, ir.data("x", (None, 3)))
        host.meta["pir_version"] = 4
        part = host.prune([y])
    assert run(part, {"x": [[0.5, 1.5, 2.5]]})[0].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("weight", [lambda: ir.parameter("w", WEIGHT), lambda: ir.constant(WEIGHT)])
def test_uses_in_branches_loops_and_functions_share_one_weight(weight, tmp_path):
    part = layer(weight=weight)
    once = ir.function(lambda v: apply(part, v))
    with ir.Program() as program:
        x, flag = ir.data("x", ("batch", 80)), ir.data("flag", (), "bool")
        y = ir.cond(flag, lambda: apply(part, x), lambda: x)
        _, y = ir.while_loop(lambda i, v: i < 2, lambda i, v: (i + 1, apply(part, v)), [0, y])
        (y,) = ir.ops.loop(2, None, y, body=lambda i, v: (True, apply(part, v)))
        y = apply(part, once(once(y)))
    program.verify()
    program.save(tmp_path / "p.gfp")
    exported = graphferry.export(tmp_path / "p.gfp", tmp_path, outputs=[y.name]).path
    assert exported.read_bytes().count(WEIGHT.tobytes()) == 1
    assert (tmp_path / "p.gfp").read_bytes().count(WEIGHT.tobytes()) == 1
    x = floats(2, 80)
    for source in (program, program.clone(for_test=True), tmp_path):
        for taken in (False, True):
            (got,) = run(source, {"x": x, "flag": taken}, [y.name])
            np.testing.assert_allclose(got, by_hand(x, 7 + taken), atol=1e-5)


def test_a_use_has_the_weights_of_its_own_time():
    part = layer().clone()
    with ir.Program() as program:
        x = ir.data("x", (1, 80))
        before = apply(part, x)
        part.set_weight("w", -WEIGHT)
        after = apply(part, x)
    x = floats(1, 80)
    np.testing.assert_allclose(run(program, {"x": x}, [before, after]), [by_hand(x), -by_hand(x)], atol=1e-5)


def test_weights_stay_in_their_file(tmp_path):
    layer().save(tmp_path / "p.gfp")
    with ir.Program() as program:
        apply(graphferry.load(tmp_path / "p.gfp"), ir.data("x", (1, 80)))
    assert isinstance(program["part/w"].weight, StoredArray)


def test_a_name_for_a_size_means_nothing_outside_its_program():
    with ir.Program() as part:
        x = ir.data("x", ("n",))
        ir.ops.shape(x, name="size"), ir.ops.relu(x, name="y")
    with ir.Program() as program:
        results = [
            ir.include(part, {"x": ir.data(name, (size,))}, outputs=["size", "y"])
            for name, size in {"a": "n", "b": "m", "c": None, "d": 4}.items()
        ]
        same = results[0]["size"] == results[2]["size"]
    assert [result["y"].shape for result in results] == [("n",), ("m",), (None,), (4,)]
    assert run(program, {"a": [1], "c": [1, 2]}, [same])[0].tolist() == [False]


def test_results_have_the_types_that_the_rules_find_and_not_the_recorded_ones(tmp_path):
    model = LegacyModel().data("x", (-1, -1)).op("relu", {"X": "x"}, {"Out": "y"})
    model.fetch("y").save(tmp_path)
    with ir.Program():
        assert str(apply(graphferry.load(tmp_path), ir.data("x", ("rows", 7))).type) == "float32[rows, 7]"


def test_an_unsupported_operator_matters_only_if_it_is_needed():
    with ir.Program() as part:
        x = ir.data("x", (2,))
        foreign(part, "mystery", [x], "odd"), ir.ops.neg(x, name="y")
    with ir.Program() as program:
        odd, y = ir.include(part, {"x": [1, 2]}, outputs=["odd", "y"]).values()
    assert run(program, {}, [y])[0].tolist() == [-1, -2]
    with pytest.raises(GraphferryError, match=r"other\.mystery"):
        run(program, {}, [odd])


@pytest.mark.parametrize("shape", [(None, None, None), None])
def test_sizes_that_a_feed_leaves_open_are_checked_as_it_runs(shape, tmp_path):
    flatten = "g (float[N, 2, 3] x) => (y) { y = Flatten(x) }"
    with ir.Program() as program:
        x = ir.data("x", ())
        x.type = Type(x.dtype, shape)
        y = apply(graphferry.load(write_model(tmp_path / "part.onnx", flatten)), x)
    assert y.shape == (None, 6)
    graphferry.export(program, tmp_path, outputs=[y])
    session = graphferry.Session(tmp_path)
    assert session.run({"x": floats(4, 2, 3)})[0].shape == (4, 6)
    for wrong in (floats(4, 3, 2), floats(4, 1, 3), floats(4, 6)):
        with pytest.raises(GraphferryError):
            session.run({"x": wrong})


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        (lambda x: {"a": x}, r"the input 'b', float32\[n, 2\], is not fed"),
        (lambda x: {"a": x, "bb": x}, "'bb' is not an input. Did you mean 'b'"),
        (lambda x: {"a": x, "b": x, "y": x}, "'y' is not an input.* The inputs are: a, b"),
        (
            lambda x: {"a": x, "b": ir.ops.cast(x, to="float64")},
            r"'b' is float32\[n, 2\], but was fed float64",
        ),
        (lambda x: {"a": x, "b": x[0]}, r"but was fed float32\[2\]"),
        (lambda x: {"a": x, "b": x[:, :1]}, r"but was fed float32\[3, 1\]"),
        (lambda x: {"a": x, "b": x[:1]}, "'n' is 3 in 'a' but 1 in 'b'"),
        (lambda x: {"a": x, "b": "text"}, "the input 'b' is float32"),
        (lambda x: [x, x], "`feeds` maps the inputs' names to variables"),
    ],
)
def test_wrong_feeds_are_refused_and_leave_nothing_behind(feeds, message):
    with ir.Program() as part:
        ir.ops.add(ir.data("a", ("n", 2)), ir.data("b", ("n", 2)), name="y")
    with ir.Program() as program:
        wrong = feeds(ir.data("x", (3, 2)))
        before = str(program)
        with pytest.raises(GraphferryError, match=message):
            ir.include(part, wrong, outputs=["y"])
    assert str(program) == before


def test_each_use_draws_its_own_random_numbers():
    with ir.Program(seed=1) as part:
        ir.ops.random_normal_like(ir.data("x", (8,)), name="y")
    with ir.Program() as program:
        draws = [apply(part.prune(["y"]), np.zeros(8)) for _ in range(3)]
    assert len({y.tobytes() for y in run(program, {}, draws)}) == 3


def test_a_head_trains_on_frozen_parts(tmp_path):
    LegacyModel().data("x").weight("w", [1, 2, 3]).op(
        "elementwise_mul", {"X": "x", "Y": "w"}, {"Out": "y"}
    ).fetch("y").save(tmp_path)
    trained = classifier()
    with ir.Program(seed=1) as program:
        (logits,) = ir.include(
            trained.program, {"pixels": ir.data("x", ("n", 8))}, outputs=["logits"]
        ).values()
        features = apply(graphferry.load(tmp_path), logits)
        loss = ir.nn.mse_loss(ir.nn.linear(features, 1), features[:, :1])
        ir.optim.Adam(0.1).minimize(loss)
    session, x = graphferry.Session(program), floats(16, 8)
    losses = [session.run({"x": x}, [loss])[0] for _ in range(60)]
    assert losses[-1] < losses[0] / 20
    expected = classifier_by_hand(trained.program, x) * [1, 2, 3]
    np.testing.assert_allclose(session.run({"x": x}, [features])[0], expected, atol=1e-5)


def test_an_input_with_a_default_is_optional_everywhere(tmp_path):
    with ir.Program() as program:
        x, count = ir.data("x", (None,)), ir.data("count", (1,), "int64", default=2)
        ir.ops.neg(ir.ops.slice(x, [0], count), name="y")
    program.save(tmp_path / "p.gfp")
    graphferry.export(tmp_path / "p.gfp", tmp_path, inputs=["x"], outputs=["y"])
    for source in (program, tmp_path):
        assert run(source, {"x": [1, 2, 3]}, ["y"])[0].tolist() == [-1, -2]
        assert run(source, {"x": [1, 2, 3], "count": [1]}, ["y"])[0].tolist() == [-1]
    with ir.Program() as host:
        y = ir.include(program, {"x": [1, 2, 3]}, outputs=["y"])["y"]
    assert run(host, {}, [y])[0].tolist() == [-1, -2]
    with program, pytest.raises(GraphferryError, match="with another default"):
        ir.data("count", (1,), "int64", default=3)
    with program, pytest.raises(GraphferryError, match=r"its default cannot be float32\[3\]"):
        ir.data("other", (2,), default=[1, 2, 3])


def test_a_refusal_inside_a_block_leaves_the_block_whole():
    def body():
        with pytest.raises(GraphferryError, match="'z' is not an input"):
            ir.include(layer(), {"x": floats(1, 80), "z": 0})
        return ir.constant(1)

    with ir.Program() as program:
        ir.cond(ir.data("flag", (), "bool"), body, body)
    program.verify()


def test_a_weight_that_is_open_to_training_is_not_shared_with_a_later_use():
    part = layer()
    with ir.Program() as program:
        apply(part, floats(1, 80))
        program["part/w"].stop_gradient = False
        apply(part, floats(1, 80))
    assert program["part_1/w"].stop_gradient


def test_an_onnx_files_seeded_dropout_can_be_used_twice(tmp_path):
    graph = "g (float[2] x) => (float[2] y, bool[2] mask) { y, mask = Dropout<seed = 0>(x) }"
    part = graphferry.load(write_model(tmp_path / "m.onnx", graph))
    with ir.Program() as program:
        masks = [ir.include(part, {"x": [1, 2]})["mask"] for _ in range(2)]
    assert np.all(run(program, {}, masks))


def test_a_resize_by_a_scale_that_rounds_has_its_recorded_size_in_a_branch(tmp_path):
    case = recording("resize", "legacy", "scales_that_round-1")  # 10 * 0.9
    part = graphferry.load(case.unpack(tmp_path))
    with ir.Program() as program:
        x = ir.data("x0", part["x0"].shape)

        def resized():
            return list(ir.include(part, {"x0": x}).values())

        results = ir.cond(ir.data("flag", (), "bool"), resized, resized)
    assert [y.shape for y in results] == [y.shape for y in case.entries("out0:").values()]
    case.check(lambda feeds: run(program, feeds | {"flag": True}, results))
