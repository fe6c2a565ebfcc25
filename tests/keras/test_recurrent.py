"""What recurrent layers and attention become, beyond their answers."""

from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import graphferry
from graphferry.plugin import keras
from support.recordings import Recording
from support.row_graphs import why_not_batchable

RECORDED = Path(__file__).parent / "recorded"

pytestmark = pytest.mark.usefixtures("listed_here")


def exported(family, name, folder, **options):
    recording = Recording(RECORDED / f"{family}.npz", name)
    return graphferry.export(**recording.arguments(folder), out_dir=folder / "out", **options).path


def counts(graph):
    inner = (counts(each.g) for node in graph.node for each in node.attribute if each.g.node)
    return sum(inner, Counter(node.op_type for node in graph.node))


@pytest.mark.parametrize(
    ("family", "name", "operators"),
    [
        ("recurrent-2", "native-1", {"RNN": 1, "GRU": 1, "LSTM": 1, "Loop": 0}),
        ("recurrent-3", "bidirectional-1", {"GRU": 2, "LSTM": 2, "Loop": 0}),
        ("recurrent-2", "cells-1", {"RNN": 1, "GRU": 1, "LSTM": 2, "Loop": 1}),
        ("attention-2", "multi_head-1", {"Softmax": 2, "Einsum": 0}),
        ("attention-3", "plain-1", {"Softmax": 3}),
        ("graphs-3", "steps_as_rows-1", {"GRU": 1, "Loop": 0}),
    ],
)
def test_layers_are_native_and_their_calls_may_share_a_batch(family, name, operators, tmp_path):
    model = onnx.load(exported(family, name, tmp_path))
    found = counts(model.graph)
    assert {op_type: found[op_type] for op_type in operators} == operators
    assert not why_not_batchable(model)


@pytest.mark.parametrize("family", ["recurrent-2", "recurrent-3"])
@pytest.mark.parametrize("name", ["stateful-0", "stateful-1"])
def test_a_stateful_layer_goes_on_from_the_call_before(family, name, tmp_path):
    with pytest.raises(graphferry.GraphferryError, match="--stateful"):
        exported(family, name, tmp_path)
    session = onnxruntime.InferenceSession(exported(family, name, tmp_path, stateful=True))
    states = [x for x in session.get_inputs() if x.name.startswith("state_in")]
    carried = {"sequence_start": [True]}
    carried |= {x.name: np.ones([n if isinstance(n, int) else 1 for n in x.shape], "float32") for x in states}

    def step(feeds):
        results = session.run(None, feeds | carried)
        carried.update(
            zip((x.name for x in states), results[-len(states) :], strict=True), sequence_start=[False]
        )
        return results[: -len(states)]

    Recording(RECORDED / f"{family}.npz", name).check(step)


@pytest.mark.parametrize("family", ["recurrent-2", "recurrent-3"])
def test_a_plugin_registers_a_cell(family, tmp_path, plugins):
    def leaky(op, x, states, *, kernel):
        total = states[0] / 2 + x @ kernel
        return -total, [total]

    keras.layer("Mine>_Leaky", weights="kernel", ignores="width")(leaky)
    with pytest.raises(graphferry.GraphferryError, match="gives no `state_size`"):
        exported(family, "own_cell-0", tmp_path)

    del keras.rules["Mine>_Leaky"]
    keras.layer("_Leaky", weights="kernel", state_size=lambda config: [config["width"]], ignores="width")(
        leaky
    )
    session = onnxruntime.InferenceSession(exported(family, "own_cell-0", tmp_path))
    Recording(RECORDED / f"{family}.npz", "own_cell-0").check(lambda feeds: session.run(None, feeds))
