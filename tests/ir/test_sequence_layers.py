"""Recurrent layers, cached attention and bags, against their formulas in NumPy."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops
from support.programs import floats, run


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def randomized(program):
    """Return new values for all weights. Biases start as zeros, which would hide a mix-up."""
    for seed, weight in enumerate(program.parameters()):
        program.set_weight(weight, floats(*weight.shape, seed=seed) / 2)
    return [weight.numpy() for weight in program.parameters()]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm_step(from_input, from_state, hidden, cell):
    i, o, f, candidate = np.split(from_input + from_state, 4)
    cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(candidate)
    return sigmoid(o) * np.tanh(cell), cell


def gru_step(from_input, from_state, hidden):
    (xz, xr, xh), (hz, hr, hh) = np.split(from_input, 3), np.split(from_state, 3)
    update = sigmoid(xz + hz)
    return ((1 - update) * np.tanh(xh + sigmoid(xr + hr) * hh) + update * hidden,)


def recurrence(step, weights, direction, x, lengths, state):
    """Return the outputs and the parts of the last state, for 2 units."""
    outputs, last = np.zeros((*x.shape[:2], state.shape[-1])), state.copy()
    for side, (w, r, bias) in enumerate(zip(*weights, strict=True)):
        units, (bias_w, bias_r) = slice(2 * side, 2 * side + 2), np.split(bias, 2)
        for row, length in enumerate(lengths):
            for t in range(length)[:: -1 if side or direction == "reverse" else 1]:
                now = last[:, row, units]
                last[:, row, units] = step(w @ x[row, t] + bias_w, r @ now[0] + bias_r, *now)
                outputs[row, t, units] = last[0, row, units]
    return outputs, *last


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("is_lstm", [True, False])
def test_recurrent_layers(is_lstm, direction):
    width = 4 if direction == "bidirectional" else 2
    state = floats(1 + is_lstm, 3, width, seed=9)
    with ir.Program() as program:
        x, lengths = ir.data("x", ("batch", "time", 5)), ir.data("lengths", ("batch",), "int64")
        cell = nn.shared(nn.lstm if is_lstm else nn.gru, "cell")
        first = list(state) if is_lstm else state[0]
        calls = [
            cell(x, 2, direction=direction, name="y"),
            cell(x, 2, direction=direction, lengths=lengths, state=first),
        ]
    assert (calls[0][0].name, calls[0][0].shape) == ("cell/y", ("batch", "time", width))
    fetch = [part for y, last in calls for part in (y, *(last if is_lstm else [last]))]
    weights, step = randomized(program), lstm_step if is_lstm else gru_step
    session = graphferry.Session(program)
    for time, counts in [(4, [2, 0, 4]), (4, [1, 2, 1]), (4, [0, 0, 0]), (0, [0, 0, 0])]:
        values = floats(3, time, 5)
        plain = recurrence(step, weights, direction, values, [time] * 3, 0 * state)
        masked = recurrence(step, weights, direction, values, counts, state)
        for got, want in zip(session.run({x: values, lengths: counts}, fetch), plain + masked, strict=True):
            close(got, want)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: nn.lstm(x[0], 2), "batch, time, features"),
        (lambda x: nn.lstm(x, 2, state=x[:, 0, :2]), "a pair"),
        (lambda x: nn.gru(x, 2, state=x[:, 0]), r"not \[3, 2\]"),
        (lambda x: nn.gru(x, 2, lengths=x[:, 0, 0]), "one integer for each row"),
        (lambda x: nn.gru(x, 2, lengths=[1, 2]), "one integer for each row"),
        (lambda x: nn.embedding(ir.ragged_data("r", (None,), "int64"), 5, 2), "to_dense"),
        (lambda x: nn.gru(x, 2, direction="both"), "forward, reverse, bidirectional"),
        (lambda x: nn.cached_attention(x, 2, x), r"\[batch, steps, 12\]"),
        (lambda x: nn.embedding_bag(x, 5, 2, mode="max"), "'mean' or 'sum'"),
        (lambda x: nn.sparse_matmul(x[0], x[0]), "a sparse matrix and a dense one"),
        (lambda x: nn.sparse_matmul(ir.sparse_data("s", (2, 5)), x[0]), "cannot be multiplied"),
    ],
)
def test_a_wrong_argument_is_named(build, message):
    with ir.Program(), pytest.raises(GraphferryError, match=message):
        build(ir.data("x", (3, 4, 6)))


def test_a_loop_with_a_cache_gives_what_causal_attention_gives_at_once():
    with ir.Program() as program:
        x = ir.data("x", ("batch", "time", 6))
        whole = nn.shared(nn.multi_head_attention, "attention")(x, 2, causal=True)
        attend = nn.shared(nn.cached_attention, "attention")

        def step(t, outputs, cache):
            y, cache = attend(ops.slice(x, t[None], t[None] + 2, [1]), 2, cache)
            return t + 2, ops.concat(outputs, y, axis=1), cache

        _, stepped, cache = ir.while_loop(lambda t, *_: t < ops.shape(x)[1], step, [3, *attend(x[:, :3], 2)])
    values, (wq, bq, wk, bk, wv, bv, wo, bo) = floats(2, 8, 6), randomized(program)
    q, k, v = ((values @ w + b).reshape(2, 8, 2, 3) for w, b in [(wq, bq), (wk, bk), (wv, bv)])
    scores = np.exp(np.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(3)) * np.tri(8)
    want = np.einsum("bhqk,bkhd->bqhd", scores / scores.sum(-1, keepdims=True), v).reshape(2, 8, 6) @ wo + bo
    got = run(program, {x: values}, [whole, stepped, cache])
    close(got[:2], [want, want])
    close(got[2], np.concatenate([values @ wk + bk, values @ wv + bv], axis=2))


@pytest.mark.parametrize("bags", [[[], [4, 0, 4], [], [], [1], []], [[], []], []])
def test_bags_are_pooled_alike_whether_ragged_or_padded(bags):
    with ir.Program() as program:
        ragged, padded = ir.ragged_data("ids", (None,), "int64"), ir.data("padded", (None, 3), "int64")
        bag = nn.shared(nn.embedding_bag, "bag")
        results = [
            bag(ragged, 5, 2),
            bag(padded, 5, 2, padding_id=-1),
            bag(ragged, 5, 2, mode="sum", weights=ir.data("factors", (None,))),
        ]
    assert [y.shape[1] for y in results] == [2, 2, 2]
    (table,), ids = randomized(program), np.array([i for bag in bags for i in bag], "int64")
    feeds = {
        "ids.values": ids,
        "ids.offsets_0": np.cumsum([0, *map(len, bags)]),
        "padded": np.array([[*bag, -1, -1, -1][:3] for bag in bags], "int64").reshape(-1, 3),
        "factors": ids / 2,
    }
    means = np.reshape([table[bag].sum(0) / max(len(bag), 1) for bag in bags], (-1, 2))
    sums = np.reshape([np.array(bag) / 2 @ table[bag] for bag in bags], (-1, 2))
    close(run(program, feeds, results), [means, means, sums])


def test_a_sparse_input_is_multiplied_as_its_dense_form():
    dense = floats(4, 6) * (floats(4, 6, seed=1) > 0.3) * [[1], [0], [1], [0]]
    with ir.Program() as program:
        y = nn.linear(ir.sparse_data("x", ("batch", 6)), 3)
        (gradient,) = ir.gradients(ops.reduce_sum(y * y, keepdims=0), program.parameters()[:1])
    (weight, bias), places = randomized(program), np.argwhere(dense)[::-1]
    feeds = {"x.indices": places, "x.values": dense[tuple(places.T)], "x.shape": dense.shape}
    got, slope = run(program, feeds, [y, gradient])
    assert y.shape == ("batch", 3)
    close(got, dense @ weight + bias)
    close(slope, 2 * dense.T @ (dense @ weight + bias))
