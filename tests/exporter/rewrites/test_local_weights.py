"""A convolution in a loop or a branch finds its weights in its own graph."""

import numpy as np
import onnx
import pytest

import graphferry
from graphferry import ir
from graphferry.exporter.rewrites.layout import local_weights

RANDOM = np.random.default_rng(0)
X, OWN, SHARED = (
    RANDOM.normal(size=shape).astype("float32") for shape in [(1, 72, 2, 2), *[(72, 72, 1, 1)] * 2]
)
BIAS = RANDOM.normal(size=72).astype("float32")


def convolved(x, weight):
    return np.tanh(np.einsum("nchw,oc->nohw", x, weight[..., 0, 0] / 9) + BIAS[:, None, None])


@pytest.mark.parametrize("has_room", [True, False])
def test_weights_follow_their_layers_unless_they_are_large_and_shared(has_room, tmp_path, monkeypatch):
    if not has_room:
        monkeypatch.setattr(local_weights, "_MOST_BYTES", OWN.nbytes - 1)
    with ir.Program() as program:
        own, shared, bias = (
            ir.parameter("own", OWN / 9),
            ir.parameter("shared", SHARED / 9),
            ir.parameter("b", BIAS),
        )

        def layer(x, weight):
            return ir.ops.tanh(ir.ops.conv(x, weight, bias))

        x = layer(ir.data("x", X.shape), shared)
        y = ir.cond(ir.data("flag", (), "bool"), lambda: layer(x, own), lambda: layer(x, shared))
    exported = graphferry.export(program, tmp_path, outputs=[y])

    graph = onnx.load(exported.path).graph
    branches = {each.name: each.g for node in graph.node if node.op_type == "If" for each in node.attribute}
    ranks = {name: sorted(len(x.dims) for x in branch.initializer) for name, branch in branches.items()}
    assert ranks == {"then_branch": [1, 4] if has_room else [1], "else_branch": [1]}
    session = graphferry.Session(tmp_path)
    for flag, weight in [(True, OWN), (False, SHARED)]:
        (answer,) = session.run({"x": X, "flag": np.array(flag)})
        np.testing.assert_allclose(answer, convolved(convolved(X, SHARED), weight), atol=1e-5)
