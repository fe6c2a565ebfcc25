"""Layers, losses and optimizers, against their formulas in NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops, optim
from support.programs import floats, run


def apply(layer, *arrays):
    """Return the layer's result, and its weights by their last name."""
    with ir.Program(seed=0) as program:
        y = layer(*(ir.data(f"x{i}", array.shape, array.dtype) for i, array in enumerate(arrays)))
    (result,) = run(program, {f"x{i}": array for i, array in enumerate(arrays)}, [y])
    return result, {v.name.split("/")[-1]: v.numpy() for v in program.variables() if v.persistable}


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def test_convolution_and_pooling():
    x = floats(2, 3, 6, 5)
    padded = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 2), (2, 3))[:, :, ::2, ::2]
    y, weights = apply(lambda v: nn.conv2d(v, 4, (3, 2), stride=2, padding=1), x)
    close(y, np.einsum("nchwij,ocij->nohw", padded, weights["weight"]))
    assert apply(lambda v: nn.conv2d(v, 1, (2, 3), padding="same", dilation=2), x)[0].shape == (2, 1, 6, 5)
    windows = sliding_window_view(x, (2, 2), (2, 3))[:, :, ::2, ::2]
    close(apply(lambda v: nn.max_pool2d(v, 2), x)[0], windows.max((4, 5)))
    close(apply(lambda v: nn.flatten(nn.avg_pool2d(v, 2)), x)[0], windows.mean((4, 5)).reshape(2, -1))
    close(apply(nn.global_avg_pool2d, x)[0], x.mean((2, 3)))


def test_transposed_convolution():
    x, options = floats(2, 4, 3, 2), {"stride": 2, "padding": (1, 0), "output_padding": (1, 0), "groups": 2}
    y, weights = apply(lambda v: nn.conv_transpose2d(v, 6, (3, 2), **options), x)
    want = np.zeros((2, 6, 7, 4))
    for channel, i, j in np.ndindex(4, 3, 2):
        patch = x[:, channel, i, j, None, None, None] * weights["weight"][channel]
        want[:, channel // 2 * 3 :, 2 * i :, 2 * j :][:, :3, :3, :2] += patch
    close(y, want[:, :, 1:])


def test_group_norm():
    x = floats(2, 6, 3, 2) * 2 + 1
    groups = x.reshape(2, 3, -1)
    want = (groups - groups.mean(-1, keepdims=True)) / np.sqrt(groups.var(-1, keepdims=True) + 1e-5)
    close(apply(lambda v: nn.group_norm(v, 3), x)[0], want.reshape(x.shape))


def test_an_ignored_label_adds_nothing_to_the_loss_or_its_gradient():
    with ir.Program() as program:
        x, label = ir.data("x", (2, 2, 3)), ir.data("label", (2, 2), "int32")
        loss = nn.cross_entropy(x, label, ignore_index=-100)
        fetch = [loss, *ir.gradients(loss, [x])]
    session, values = graphferry.Session(program), floats(2, 2, 3)
    value, gradient = session.run({x: values, label: [[2, -100], [0, -100]]}, fetch)
    close(value, -np.log(softmax(values))[[0, 1], 0, [2, 0]].mean())
    close(gradient[:, 0], (softmax(values[:, 0]) - np.eye(3)[[2, 0]]) / 2)
    assert not gradient[:, 1].any()
    assert not any(result.any() for result in session.run({x: values, label: np.full((2, 2), -100)}, fetch))
    with pytest.raises(GraphferryError, match="range"):
        session.run({x: values, label: [[2, -1], [0, -100]]}, fetch)


def test_normalization():
    x = floats(5, 3, 4) * 2 + 1
    y, weights = apply(nn.batch_norm, x)
    close(y, (x - x.mean((0, 2), keepdims=True)) / np.sqrt(x.var((0, 2), keepdims=True) + 1e-5))
    close([weights["mean"], weights["variance"]], [0.1 * x.mean((0, 2)), 0.9 + 0.1 * x.var((0, 2))])
    close(
        apply(nn.layer_norm, x)[0], (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    )


def test_embedding_and_attention():
    y, weights = apply(lambda ids: nn.embedding(ids, 5, 2), np.array([[4, 0]]))
    close(y, weights["weight"][[[4, 0]]])
    q, k, v = floats(3, 2, 4, 8)
    mask = np.array([True, False, True, True])
    scores = np.where(mask & np.tri(4, dtype=bool), q @ k.swapaxes(1, 2) / np.sqrt(8), -np.inf)
    close(
        apply(lambda *xs: nn.attention(*xs[:3], mask=xs[3], causal=True), q, k, v, mask)[0],
        softmax(scores) @ v,
    )


def test_dropout_draws_a_fair_new_mask_for_each_run_and_layer():
    with ir.Program(seed=0) as program:
        x = ir.data("x", (100, 100))
        outputs = [nn.dropout(x, 0.25), nn.dropout(x, 0.25)]
    session = graphferry.Session(program)
    results = np.array([session.run({"x": np.ones((100, 100))}, outputs) for _ in range(2)]).reshape(4, -1)
    close(np.unique(results), [0, 1 / 0.75])
    np.testing.assert_allclose((results == 0).mean(1), 0.25, atol=0.02)
    np.testing.assert_allclose(np.corrcoef([*results, np.roll(results[0], 1)]), np.eye(5), atol=0.05)


def test_losses():
    x, target, labels = floats(4, 3) * 3, softmax(floats(4, 3, seed=1)), np.array([0, 2, 1, 2])
    error, sigmoid = abs(x - target), 1 / (1 + np.exp(-x.astype("float64")))
    close(apply(lambda v: nn.cross_entropy(v, labels), x)[0], -np.log(softmax(x))[range(4), labels].mean())
    close(apply(nn.cross_entropy, x, target)[0], -(target * np.log(softmax(x))).sum(1).mean())
    close(
        apply(nn.binary_cross_entropy, x, target)[0],
        -(target * np.log(sigmoid) + (1 - target) * np.log(1 - sigmoid)).mean(),
    )
    close(apply(nn.binary_cross_entropy, np.float32([900, -900]), np.float32([0, 0]))[0], 450)
    close(
        [apply(loss, x, target)[0] for loss in (nn.mse_loss, nn.l1_loss)], [(error**2).mean(), error.mean()]
    )
    close(apply(nn.huber_loss, x, target)[0], np.where(error < 1, error**2 / 2, error - 0.5).mean())
    for wrong in (-1, 3):
        with pytest.raises(GraphferryError, match="range"):
            apply(nn.cross_entropy, x, np.array([0, 1, 2, wrong]))


def sgd(rate, momentum=0.0, nesterov=False, decay=0.0):
    def step(w, g, state, t):
        g = g + decay * w
        state["v"] = momentum * state.get("v", 0) + g
        return w - rate(t) * (g + momentum * state["v"] if nesterov else state["v"])

    return step


def adam(rate, decay=0.0):
    def step(w, g, state, t):
        state["m"], state["v"] = 0.9 * state.get("m", 0) + 0.1 * g, 0.999 * state.get("v", 0) + 0.001 * g * g
        m, v = state["m"] / (1 - 0.9 ** (t + 1)), state["v"] / (1 - 0.999 ** (t + 1))
        return w * (1 - rate * decay) - rate * m / (np.sqrt(v) + 1e-8)

    return step


def lamb(rate, decay):
    def step(w, g, state, t):
        state["m"], state["v"] = 0.9 * state.get("m", 0) + 0.1 * g, 0.999 * state.get("v", 0) + 0.001 * g * g
        m, v = state["m"] / (1 - 0.9 ** (t + 1)), state["v"] / (1 - 0.999 ** (t + 1))
        pairs = zip(np.split(w, [2]), np.split(m / (np.sqrt(v) + 1e-6) + decay * w, [2]), strict=True)
        return np.concatenate([x - rate * np.linalg.norm(x) / np.linalg.norm(r) * r for x, r in pairs])

    return step


def cosine(t):
    return 0.1 * (t + 1) / 2 if t < 2 else 0.01 + 0.09 * (1 + np.cos(np.pi * min(t - 2, 3) / 3)) / 2


@pytest.mark.parametrize(
    ("optimizer", "reference"),
    [
        (optim.SGD(0.1), sgd(lambda t: 0.1)),
        (optim.SGD(0.1, 0.9, weight_decay=0.1), sgd(lambda t: 0.1, 0.9, decay=0.1)),
        (optim.SGD(0.1, 0.9, nesterov=True, clip_norm=1.5), sgd(lambda t: 0.1, 0.9, nesterov=True)),
        (optim.SGD(optim.cosine_decay(0.1, 5, warmup=2, floor=0.01)), sgd(cosine)),
        (optim.SGD(optim.exponential_decay(0.1, 0.5, every=2)), sgd(lambda t: 0.1 * 0.5 ** (t // 2))),
        (optim.Adam(0.1), adam(0.1)),
        (optim.AdamW(0.1, weight_decay=0.2), adam(0.1, 0.2)),
        (optim.LAMB(0.1, weight_decay=0.2), lamb(0.1, 0.2)),
    ],
)
def test_optimizers(optimizer, reference):
    w, state = np.array([1.0, -2.0, 3.0]), {}
    with ir.Program() as program:
        free, clipped = ir.parameter("free", w[:2]), ir.parameter("clipped", w[2:])
        frozen = ir.parameter("frozen", np.float64(1), trainable=False)
        clipped.meta["clip"] = 2.5
        optimizer.minimize(ops.reduce_sum(ops.concat(free, clipped, axis=0) ** 2) * frozen)
    session = graphferry.Session(program)
    for t in range(7):
        g = (2 * w).clip([-np.inf, -np.inf, -2.5], [np.inf, np.inf, 2.5])
        w = reference(w, g * min(1, (optimizer.clip_norm or np.inf) / np.linalg.norm(g)), state, t)
        np.testing.assert_allclose(np.concatenate(session.run({}, [free, clipped])), w, atol=1e-9)
    assert frozen.numpy() == 1


def test_lamb_moves_a_weight_of_zeros_and_leaves_one_with_no_gradient():
    with ir.Program() as program:
        zero, idle = ir.parameter("zero", np.float32(0)), ir.parameter("idle", np.float32(3))
        optim.LAMB(0.1, weight_decay=0).minimize(zero + 0 * idle)
    close(run(program, {}, [zero, idle]), [-0.1, 3])


def test_a_second_optimizer_differentiates_at_the_weights_that_its_loss_read():
    with ir.Program() as program:
        a, b = ir.parameter("a", np.float32(2)), ir.parameter("b", np.float32(3))
        loss = a * b
        optim.SGD(0.5).minimize(loss, [a])
        optim.SGD(0.5).minimize(loss, [b])
    assert run(program, {}, [a, b]) == [0.5, 2]
    assert [op.outputs for op in program.operators() if op.role is ir.Role.LOSS] == [(loss.name,)]


def test_a_small_transformer_learns():
    with ir.Program(seed=0) as program:
        tokens, target = ir.data("tokens", ("batch", 4), "int64"), ir.data("target", ("batch", 4), "int64")
        x = nn.embedding(tokens, 5, 16) + nn.embedding(ir.constant(np.arange(4)), 4, 16)
        x = nn.layer_norm(x + nn.multi_head_attention(x, 2))
        logits = nn.linear(x + nn.linear(ops.gelu(nn.linear(x, 16)), 16), 5)
        optim.AdamW(0.02, clip_norm=1).minimize(nn.cross_entropy(logits, target))
    session, batches = graphferry.Session(program), np.random.default_rng(0).integers(0, 5, (301, 32, 4))
    for batch in batches[1:]:
        session.run({"tokens": batch, "target": batch[:, ::-1]}, [])
    assert (
        run(program.prune([logits]), {"tokens": batches[0]})[0].argmax(-1) == batches[0, :, ::-1]
    ).mean() > 0.95


@pytest.mark.parametrize(("dtype", "shape"), [("float16", (3,)), ("float32", (3, 1, 1))])
def test_adam_steps_a_weight_of_any_shape_and_in_half_precision(dtype, shape):
    w, slopes, state = np.array([1.0, -2.0, 3.0]), np.array([0, 2**-14, -1]), {}
    with ir.Program() as program:
        weight = ir.parameter("weight", w.reshape(shape).astype(dtype))
        optim.Adam(0.1).minimize((weight * slopes.reshape(shape).astype(dtype)).sum())
    session = graphferry.Session(program)
    for t in range(3):
        w = adam(0.1)(w, slopes, state, t)
        np.testing.assert_allclose(session.run({}, [weight])[0], w.reshape(shape), atol=3e-3)
