"""Programs, variables, names and scopes."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import ops
from support.programs import classifier, classifier_by_hand, floats, run, types_in


@pytest.fixture
def x():
    with ir.Program(seed=0):
        yield ir.data("x", ("n", 3))


def test_a_taken_name_gets_the_first_free_suffix(x):
    names = [ops.neg(x, name=name).name for name in ("a", "a", "a_1", "a", "A")]
    assert names == ["a", "a_1", "a_1_1", "a_2", "A"]
    copy = x.program.clone()
    with copy:
        assert ops.neg(copy["x"], name="a").name == "a_3"


def test_scopes_are_unique_and_name_onnx_nodes(x, tmp_path):
    for _ in range(2):
        with ir.name_scope("outer"), ir.name_scope("inner"):
            x = ops.relu(x + 1)
    assert x.name == "outer_1/inner/relu"
    model = onnx.load(graphferry.export(x.program, tmp_path, outputs=[x]).path)
    assert [node.name for node in model.graph.node][:2] == ["outer/inner/Add", "outer/inner/Relu"]


def test_scopes_end_when_their_block_raises(x):
    with pytest.raises(KeyError), ir.Program(), ir.name_scope("s"), ir.role_scope(ir.Role.LOSS):
        raise KeyError
    assert (-x).name == "neg"
    assert x.program.operators()[-1].role is ir.Role.FORWARD


def test_device_and_precision_reach_the_nodes(x, tmp_path):
    with ir.device_scope("cuda:1"), ir.precision_scope("fp32"):
        y = ops.exp(x)
    first, second = onnx.load(graphferry.export(x.program, tmp_path, outputs=[-y]).path).graph.node
    assert {p.key: p.value for p in first.metadata_props} == {
        "graphferry.device": "cuda:1",
        "graphferry.precision": "fp32",
    }
    assert not second.metadata_props
    with pytest.raises(GraphferryError, match="'tpu' is not a device"):
        ir.device_scope("tpu")


@pytest.mark.parametrize(("kernel", "custom_ops"), [("custom", ("MulticlassNms",)), ("standard", ())])
def test_kernel_choice(kernel, custom_ops, tmp_path):
    with ir.Program() as program, ir.kernel_scope(kernel):
        boxes = np.array([[[0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]]])
        _, kept, _ = ops.multiclass_nms(boxes, ir.data("scores", (1, 1, 3)), background_label=-1)
    assert graphferry.export(program, tmp_path, outputs=[kept]).custom_ops == custom_ops
    assert graphferry.Session(tmp_path).run({"scores": [[[0.5, 0.9, 0.7]]]})[0].tolist() == [[1], [2]]


def test_default_attributes_fill_only_what_a_call_leaves_out(x):
    with ir.attribute_scope(keepdims=0, epsilon=0.5):
        assert ops.reduce_sum(x, [1]).shape == ("n",)
        assert ops.reduce_sum(x, [1], keepdims=1).shape == ("n", 1)
        y = ir.nn.batch_norm(x)
    values = floats(4, 3)
    np.testing.assert_allclose(
        run(x.program, {"x": values}, [y])[0],
        (values - values.mean(0)) / np.sqrt(values.var(0) + 0.5),
        atol=1e-6,
    )


def test_declaring_a_name_again(x):
    assert ir.data("x", ("n", 3)) is x
    assert ir.parameter("w", [1.0]) is ir.parameter("w", [1.0])
    for declare in (
        lambda: ir.data("x", ("n", 4)),
        lambda: ir.data("x", ("n", 3), "int64"),
        lambda: ir.sparse_data("x", ("n", 3)),
        lambda: ir.parameter("w", [1.0, 2.0]),
        lambda: ir.parameter("w", [2.0]),
        lambda: ir.data("w", (1,)),
    ):
        with pytest.raises(GraphferryError, match="is already"):
            declare()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x + ir.data("y", (4,)), r"Add cannot take float32\[n, 3\], float32\[4\]"),
        (lambda x: x + ir.data("y", (3,), "int64"), r"Add cannot take float32\[n, 3\], int64\[3\]"),
        (lambda x: x @ np.ones((4, 2)), "MatMul cannot take"),
        (lambda x: ops.reshape(x[0], [2, 2]), r"Reshape cannot give \[3\] the shape \[2, 2\]"),
        (lambda x: ops.cast(x, to="int32") * 0.5, "0.5 does not fit int32"),
        (lambda x: ops.softmax(x, axis="last"), "Softmax's `axis` takes INT"),
        (lambda x: ops.softmax(x, dim=1), "unexpected keyword argument 'dim'"),
        (lambda x: ops.conv(ir.data("i", (1, 3, 5, 5)), np.ones((2, 4, 3, 3))), "Conv cannot take"),
        (lambda x: x[:, 3], "3 is out of range"),
        (lambda x: x[0, 0, 0], "too many indices"),
        (lambda x: bool(x > 0), "use ir.cond"),
        (lambda x: ir.cond(x > 0, lambda: x, lambda: x), "a condition is one bool"),
        (lambda x: ir.cond(x[0, 0] > 0, lambda: x, lambda: x > 0), "the branches differ"),
        (lambda x: ir.assign(x, np.ones((2, 2))), "cannot be assigned"),
        (lambda x: ir.data("y", (1, -2)), "is not a shape"),
        (lambda x: ir.data("y", (1,), "float33"), "is not a dtype"),
        (lambda x: ir.nn.linear(x[:, 0], 2), "needs to know the size"),
        (lambda x: ir.nn.mse_loss(x[:, :1], x[:, 0]), "the target"),
        (lambda x: x.program["y"], "no variable 'y'"),
    ],
)
def test_a_mistake_is_refused_by_the_call_that_makes_it(x, mistake, message):
    with pytest.raises(GraphferryError, match=message):
        mistake(x)
    x.program.verify()


def test_variables_stay_in_their_program_and_block(x):
    leaked = []
    ir.cond(x[0, 0] > 0, lambda: leaked.append(-x))
    with pytest.raises(GraphferryError, match="lives inside a branch"):
        leaked[0] + 1
    with ir.Program(), pytest.raises(GraphferryError, match="belongs to another program"):
        x + 1


def test_there_is_no_global_program():
    with pytest.raises(GraphferryError, match="no program to build in"):
        ir.data("x", (1,))


def test_an_operator_knows_the_line_that_built_it(x):
    ir.nn.linear(x, 2)
    assert {op.meta["location"].rsplit(":")[0] for op in x.program.operators()} == {__file__}


def test_finalize_and_the_version_counter(x):
    program, before = x.program, x.program.version
    y = -x
    assert program.version > before
    program.add_to_collection("kept", y)
    program.finalize()
    for change in (lambda: -x, lambda: ir.data("z", ()), lambda: program.add_to_collection("kept", x)):
        with pytest.raises(GraphferryError, match="finalized"):
            change()
    program.collection("kept").clear()
    assert len(program.collection("kept")) == 1
    assert not program.clone().finalized


def test_collections_filter_on_whole_scope_names(x):
    for _ in range(2):
        with ir.name_scope("dense"):
            x.program.add_to_collection("outputs", -x)
    assert [v.name for v in x.program.collection("outputs", scope="dense")] == ["dense/neg"]


def test_a_clone_trains_apart_from_its_source():
    model = classifier()
    copy, first = model.program.clone(), model.program["linear/bias"].numpy()
    run(copy, model.batch, [])
    assert model.program["linear/bias"].numpy() is first
    assert not np.array_equal(copy["linear/bias"].numpy(), first)


def test_a_clone_for_test_keeps_the_loss_and_never_trains():
    model = classifier()
    run(model.program, model.batch, [])
    test = model.program.clone(for_test=True)
    assert {op.role for op in test.operators()} == {ir.Role.FORWARD, ir.Role.LOSS}
    assert (test.seed, test.passes) == (7, ("for_test",))
    assert run(test, model.batch, ["loss"]) == run(test, model.batch, ["loss"])
    pixels = model.batch["pixels"]
    np.testing.assert_allclose(
        run(test, {"pixels": pixels}, ["logits"])[0], classifier_by_hand(test, pixels), atol=1e-6
    )


def test_the_seed_decides_weights_and_dropout():
    def losses(seed):
        model = classifier(seed=seed)
        session = graphferry.Session(model.program)
        return [session.run(model.batch, [model.loss])[0] for _ in range(3)]

    assert losses(1) == losses(1) != losses(2)


def test_operators_say_which_parameter_they_serve():
    program = classifier().program
    served = {
        op.meta["serves"] for op in program.operators() if op.role is ir.Role.OPTIMIZE and "serves" in op.meta
    }
    assert served == {(weight.name, f"{weight.name}@GRAD") for weight in program.parameters()}
    assert program["adam/linear/bias.moment1"].meta["optimizer"] == "adam"


def test_text_form(x):
    ir.cond(ir.data("flag", (), "bool"), lambda: ops.softmax(x, axis=0), lambda: x)
    assert str(x.program).splitlines() == [
        "input x: float32[n, 3]",
        "input flag: bool[]",
        "if: float32[n, 3] = core.if(flag)",
        "  block() -> (softmax):",
        "    softmax: float32[n, 3] = onnx.Softmax(x, axis=0)",
        "  block() -> (x):",
    ]


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (ir.Operator("onnx", "Neg", ("nowhere",), ("y",)), "'nowhere' is used, but never declared"),
        (ir.Operator("onnx", "Neg", ("y",), ("x",)), "'y' is read before anything writes it"),
        (ir.Operator("onnx", "Shape", ("x",), ("y",)), r"it gives int64\[2\], but 'y' is float32"),
        (ir.Operator("core", "if", ("x",), ("y",)), "core.if .* is malformed"),
    ],
)
def test_verify(x, operator, message):
    x.program.add(ir.Variable(x.program, "y", x.type))
    x.program.append(operator)
    with pytest.raises(GraphferryError, match=message):
        x.program.verify()


def test_a_loop_whose_state_grows(x):
    _, grown = ir.while_loop(lambda i, v: i < 2, lambda i, v: (i + 1, ops.concat(v, v, axis=1)), [0, x])
    assert grown.shape == ("n", None)
    assert run(x.program, {"x": floats(2, 3)}, [ops.shape(grown)])[0].tolist() == [2, 12]


def test_a_function_shares_its_weights_between_calls(x):
    dense = ir.function(lambda v: ir.nn.linear(v, 3, bias=False))
    y = dense(dense(x))
    (weight,) = x.program.parameters()
    assert types_in(x.program).count("call") == 2
    np.testing.assert_allclose(
        run(x.program, {"x": np.eye(3)}, [y])[0], weight.numpy() @ weight.numpy(), atol=1e-6
    )
    with pytest.raises(GraphferryError, match=r"is float32\[3, 3\], and this call needs"):
        dense(x[:, :2])


def test_sparse_ragged_and_string_inputs(tmp_path):
    with ir.Program() as program:
        sparse, ragged = ir.sparse_data("s", (None, 3)), ir.ragged_data("r", (None,), "int64", lod_level=2)
        text = ir.data("text", (None,), "string")
        outputs = [ir.to_dense(sparse), ir.to_dense(ragged), ops.string_concat(text, "!")]
    assert (sparse.kind, ragged.kind, text.kind) == ("sparse", "ragged", "string")
    feeds = {
        "s.indices": [[0, 2], [1, 0]], "s.values": [5.0, 7.0], "s.shape": [2, 3],
        "r.values": [1, 2, 3, 4], "r.offsets_0": [0, 2, 2, 3], "r.offsets_1": [0, 1, 3, 4],
        "text": ["é"],
    }  # fmt: skip
    assert list(
        graphferry.export(program, tmp_path, inputs=[sparse, ragged, text], outputs=outputs).inputs
    ) == list(feeds)
    assert [array.tolist() for array in graphferry.Session(tmp_path).run(feeds)] == [
        [[0, 0, 5], [7, 0, 0]],
        [[[1, 0], [2, 3]], [[0, 0], [0, 0]], [[4, 0], [0, 0]]],
        ["é!"],
    ]


def test_threads_build_separate_programs_at_once():
    together = threading.Barrier(4)

    def build(number):
        with ir.Program() as program, ir.name_scope(f"thread{number}"):
            value = ir.data("x", ())
            for _ in range(20):
                together.wait(60)
                value = value + number
        assert all(op.meta["scope"] == f"thread{number}" for op in program.operators())
        return run(program, {"x": 0.0}, [value])[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(build, range(4))) == [0, 20, 40, 60]


def test_threads_may_train_while_another_changes_the_program():
    model = classifier()
    session = graphferry.Session(model.program)

    def train():
        for _ in range(10):
            session.run(model.batch, [model.loss])

    with ThreadPoolExecutor(2) as pool:
        trainers = [pool.submit(train) for _ in range(2)]
        for _ in range(3):
            session.run(model.batch, [ops.softmax(model.logits)])
        for trainer in trainers:
            trainer.result()
    assert model.program["adam/step"].numpy() == 23


def test_a_transpose_names_every_axis():
    with ir.Program(), pytest.raises(GraphferryError, match="`perm` has 2 axes"):
        ir.ops.transpose(ir.data("x", (2, 3, 4)), perm=[1, 0])
