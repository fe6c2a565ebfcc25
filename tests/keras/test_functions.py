"""What the recordings of the functions among the layers cannot show: older releases, refusals and chance."""

import json

import h5py
import numpy as np
import onnxruntime
import pytest

import graphferry

pytestmark = pytest.mark.usefixtures("listed_here")

X = np.arange(8, dtype="float32").reshape(2, 2, 2)
INPUT = {"class_name": "__keras_tensor__", "config": {"keras_history": ["x", 0, 0]}}


def in_keras_3(class_name, *args, **config):
    node = {"args": [INPUT, *args], "kwargs": {}}
    return {"module": "keras.src.ops.", "class_name": class_name, "config": config, "inbound_nodes": [node]}


def in_keras_2(function, first=("x", 0, 0), **kwargs):
    return {"class_name": "TFOpLambda", "config": {"function": function}, "inbound_nodes": [[*first, kwargs]]}


def answer(folder, version, call):
    """Run a model that is this one call."""
    x = {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": X.shape}, "inbound_nodes": []}
    graph = {"layers": [x, {"name": "y", **call}], "input_layers": ["x", 0, 0], "output_layers": ["y", 0, 0]}
    with h5py.File(folder / "model.h5", "w") as file:
        file.attrs["model_config"] = json.dumps({"class_name": "Functional", "config": graph})
        file.attrs["keras_version"] = version
        file.create_group("model_weights").attrs["layer_names"] = []
    session = onnxruntime.InferenceSession(graphferry.export(folder / "model.h5", folder / "out").path)
    return session.run(None, {x.name: X for x in session.get_inputs()})[0]


@pytest.mark.parametrize(
    ("version", "call", "expected"),
    [
        ("3.6.0", in_keras_3("Add", [[10], [20]]), X + np.array([[10], [20]])),
        ("3.15.1", in_keras_3("Add", [[10], [20]]), X + np.array([10, 20])),
        ("3.2.1", in_keras_3("Take", [-1], axis=1), X[:, :1]),
        ("3.3.3", in_keras_3("Take", [-1], axis=1), X[:, 1:]),
        ("3.10.0", in_keras_3("Threshold", threshold_value=2.5, value=-1.0), np.where(X > 2.5, X, -1)),
        ("2.4.0", in_keras_2("nn.swish"), X / (1 + np.exp(-X))),
    ],
)
def test_a_function_computes_as_in_the_release_that_saved_it(version, call, expected, tmp_path):
    np.testing.assert_allclose(answer(tmp_path, version, call), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("version", "call", "cause"),
    [
        ("2.15.0", in_keras_2("__operators__.eq"), "without their second operand; call tf.equal"),
        ("2.15.0", in_keras_2("nn.dropout", rate=0.5), "use a Dropout layer"),
        ("2.15.0", in_keras_2("math.cumsum", backwards=True), "has the setting backwards=True"),
        ("2.15.0", in_keras_2("math.multiply"), "lacks its `y`"),
        ("3.16.0", in_keras_3("GetItem", [[0, 1], 0]), "not one integer"),
        ("3.16.0", in_keras_3("Scan"), "takes a Python function"),
        ("3.0.5", in_keras_3("Normalize", axis=1, order=2), "swapped in Keras 3.0"),
    ],
)
def test_a_refusal_names_its_cause(version, call, cause, tmp_path):
    with pytest.raises(graphferry.GraphferryError, match=cause):
        answer(tmp_path, version, call)


@pytest.mark.parametrize(
    ("function", "settings", "deviation"),
    [
        ("random.normal", {"mean": 3, "stddev": 2}, 2),
        ("random.uniform", {"minval": 1, "maxval": 5}, 4 / 12**0.5),
    ],
)
def test_random_numbers_have_their_mean_and_deviation(function, settings, deviation, tmp_path):
    drawn = answer(tmp_path, "2.15.0", in_keras_2(function, ("_CONSTANT_VALUE", -1, [40_000]), **settings))
    np.testing.assert_allclose([drawn.mean(), drawn.std()], [3, deviation], atol=0.1)
