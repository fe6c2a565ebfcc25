"""Over the real provider, a bad index fails as on the CPU, and most checks cost the GPU nothing."""

import numpy as np
import pytest

from graphferry.runtime.cuda import graphs, placement
from graphferry.runtime.cuda.checks import add_checks
from graphferry.runtime.errors import PROBE_SUFFIX, InputsRejected
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner
from graphferry.runtime.sessions import simplified
from support.onnx_models import floats, parsed
from support.serving import http_call, serve, write_model

EMBEDDING = """
g (int64[N, T] ids) => (float[N, 2] y) <float[3, 2] table = {1, 2, 3, 4, 5, 6}, int64 first = {0}> {
    rows = Gather(table, ids)
    mixed = Softmax(rows)
    y = Gather<axis=1>(mixed, first)
}"""
OUR_CHECK = """
g (int64[N] x) => (int64[N] y) <int64 zero = {0}, int64[1] axis = {0}> {
    is_negative = Less(x, zero)
    ones = Cast<to=7>(is_negative)
    faults = ReduceSum<keepdims=0>(ones)
    rows = Unsqueeze(x, axis)
    ["x must not be negative/Gather"] y = Gather(rows, faults)
}"""
FIRST_STEP = """
g (float[N, 1, T] x) => (float[N, 1] y) <float[1, 1, 2] w = {1, 1}, int64 step = {2}> {
    features = Conv(x, w)
    y = Gather<axis=2>(features, step)
}"""
BEST_OF_EACH = """
g (float[N, 4] x, float[M, 4, 2] boxes) => (float[N, 2] y)
<int64 zero = {0}, int64 one = {1}, int64[1] last = {1}> {
    scores = Softmax(x)
    best = ArgMax<axis=1>(scores)
    features = Softmax(boxes)
    shape = Shape(x)
    count = Gather(shape, zero)
    rows = Range(zero, count, one)
    column = Unsqueeze(rows, last)
    pairs = Concat<axis=1>(column, best)
    y = GatherND(features, pairs)
}"""
IN_A_BRANCH = """
g (float[N] x, int64[K] i) => (float[K] y) <int64 one = {1}> {
    size = Size(x)
    is_long = Greater(size, one)
    y = If(is_long) <
        then_branch = a () => (float[K] picked) { features = Softmax(x)  picked = Gather(features, i) },
        else_branch = b () => (float[K] cast) { cast = Cast<to=1>(i) }>
}"""
TWO_TABLES = """
g (float[N] a, float[M] b, int64[K] i) => (float[K] y) {
    [first] p = Gather(a, i)
    [second] q = Gather(b, i)
    y = Add(p, q)
}"""
CASES = [  # a model, inputs that it takes, and inputs that it refuses
    (EMBEDDING, {"ids": [[2, -3]]}, {"ids": [[2, 3]]}),
    (EMBEDDING, {"ids": [[2]]}, {"ids": np.zeros((1, 0), "int64")}),
    (OUR_CHECK, {"x": [1, 2]}, {"x": [1, -2]}),
    (FIRST_STEP, {"x": floats(1, 1, 4)}, {"x": floats(1, 1, 3)}),
    (
        BEST_OF_EACH,
        {"x": floats(2, 4), "boxes": floats(2, 4, 2)},
        {"x": floats(3, 4), "boxes": floats(2, 4, 2)},
    ),
    (IN_A_BRANCH, {"x": floats(1), "i": [5]}, {"x": floats(2), "i": [5]}),
    (TWO_TABLES, {"a": floats(2), "b": floats(3), "i": [1]}, {"a": floats(2), "b": floats(3), "i": [5]}),
]


def refusal(runner, feeds):
    with pytest.raises(InputsRejected) as caught:
        runner.run(None, {name: np.asarray(x) for name, x in feeds.items()})
    return str(caught.value)


@pytest.mark.on_gpu
def test_a_run_fails_in_the_words_of_the_cpu_and_downloads_nothing_for_that(gpu):
    for text, good, bad in CASES:
        model = parsed(text).SerializeToString()
        runner = Runner(model, Options(device="cuda"))
        assert refusal(runner, bad) == refusal(Runner(model), bad), text
        before = gpu.counts()
        runner.run(None, {name: np.asarray(x) for name, x in good.items()})
        counts = gpu.counts() - before
        assert counts.downloads <= 1 and not counts.misuses, text  # the result


@pytest.mark.on_gpu
def test_a_bad_token_never_reaches_the_gpu(gpu):
    runner = Runner(parsed(EMBEDDING).SerializeToString(), Options(device="cuda"))
    before = gpu.counts()
    assert "idx=3 must be within the inclusive range [-3,2]" in refusal(runner, {"ids": [[3]]})
    counts = gpu.counts() - before
    assert (counts.launches, counts.uploads) == (0, 0)


@pytest.mark.slow
def test_a_served_model_answers_400_to_a_bad_token(gpu, tmp_path):
    def call(token):
        ids = {"name": "ids", "datatype": "INT64", "shape": [1, 1], "data": [token]}
        return http_call(server.http_address, "/v2/models/text/infer", {"inputs": [ids]})

    write_model(tmp_path / "text/1/model.onnx", EMBEDDING)
    with serve(tmp_path, "--device=cuda", env=gpu.environment) as server:
        status, body = call(3)
        assert status == 400 and "idx=3 must be within" in str(body) and PROBE_SUFFIX not in str(body)
        assert call(2)[0] == 200


def checked(text, opset=21):
    """Return the model, the input checks, and how many probes the model has inside."""
    model = graphs.read(parsed(text, opset).SerializeToString())
    input_checks = add_checks(model)
    return model, input_checks, sum(PROBE_SUFFIX in node.name for node in model.graph.all_nodes())


def test_input_checks_leave_the_graph_alone_and_hold_no_weights():
    model, input_checks, _ = checked(EMBEDDING)
    assert [node.op_type for node in model.graph] == ["Gather", "Softmax", "Gather"]
    assert np.arange(1, 7, dtype="float32").tobytes() not in graphs.serialized(input_checks)


def test_indices_that_the_gpu_computes_are_checked_inside():
    _, input_checks, inside = checked("""
        g (float[N] x) => (float[N] y) { s = Softmax(x)  i = Cast<to=7>(s)  y = Gather(x, i) }""")
    assert (input_checks, inside) == (None, 1)


def test_the_optimizer_keeps_an_operator_waiting_for_its_probe():
    model, _, _ = checked("""
        g (float[2] x, int64[2] n) => (int64[1, 2] y) <int64[2] row = {1, 2}> {
            grown = Exp(x)
            divisor = Cast<to=7>(grown)
            dividend = Reshape(n, row)
            y = Div(dividend, divisor)
        }""")
    graph = graphs.read(simplified(graphs.serialized(model), (), ())).graph
    assert graph.outputs[0].producer().inputs[0].producer().inputs[1].producer().op_type == "Add"


def test_a_loop_over_an_axis_needs_no_check():
    _, input_checks, inside = checked("""
        g (float[N] x) => (float[N] y) <int64 zero = {0}> {
            shape = Shape(x)
            count = Gather(shape, zero)
            y = Loop(count, "") <body = b (int64 i, bool go) => (bool more, float row) {
                more = Identity(go)
                row = Gather(x, i)
            }>
        }""")
    assert (input_checks, inside) == (None, 0)


def test_a_shape_that_the_file_only_claims_refuses_no_index():
    _, input_checks, _ = checked("""
        g (float[N] x, int64[N] i) => (float[N] y) <float[1] stale> {
            stale = Softmax(x)
            y = Gather(stale, i)
        }""")
    runner = Runner(graphs.serialized(input_checks))
    runner.run(None, {"x": floats(5), "i": np.array([4])})
    assert "idx=5" in refusal(runner, {"x": floats(5), "i": [5]})


def test_a_default_that_a_run_may_replace_is_no_constant():
    model, _, _ = checked("g (float[3] x, int64[1] i = {0}) => (float[1] y) { y = Gather(x, i) }")
    with pytest.raises(InputsRejected, match="idx=3"):
        Runner(graphs.serialized(model)).run(None, {"x": floats(3), "i": np.array([3])})
    assert any(PROBE_SUFFIX in node.name for node in model.graph)


def test_an_operator_that_is_too_old_for_its_probe_checks_itself_on_the_host():
    text = """g (float[T, N, 1] x, float[1, 1, 1] w, int32[N] lengths) => (float[T, 1, N, 1] y) {
        y = RNN<hidden_size=1>(x, w, w, , lengths)
    }"""
    model, _, _ = checked(text, opset=7)
    assert [placement.is_on_host(node) for node in model.graph] == [True]
