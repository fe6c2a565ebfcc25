"""Layers in files that Keras cannot write or load today: older arithmetic, and users' functions."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError
from graphferry.exporter.formats.table import find_dialect
from graphferry.plugin import keras
from support.keras_files import layer, sequential, write_keras

pytestmark = pytest.mark.usefixtures("listed_here")

X = np.array([[0.5, 0.25, -1]], "float32")


def answer(tmp_path, *layers, version="3.5.0"):
    file = write_keras(tmp_path / "m.keras", sequential(*layers), {}, version)
    graphferry.export(file, tmp_path / "out")
    return graphferry.Session(tmp_path / "out").run({"x": X})[0]


def activation(function):
    return layer("Activation", "y", activation=function)


def function(module, name):
    return {"module": module, "class_name": "function", "config": name, "registered_name": name}


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        (function("tensorflow.python.ops.gen_nn_ops", "relu"), X.clip(0)),
        (function("tensorflow.python.ops.gen_math_ops", "sin"), np.sin(X)),
        (function("builtins", "log_softmax_v2"), X - np.log(np.exp(X).sum())),
        (function("keras.ops", "sin"), np.sin(X)),
    ],
)
def test_an_activation_may_be_a_function_of_a_library(spelling, expected, tmp_path):
    np.testing.assert_allclose(answer(tmp_path, activation(spelling)), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("spelling", "version", "cause"),
    [
        (function(None, "relu"), "3.5.0", "the activation 'relu', whose code is not in the file"),
        ("hard_swish", "2.4.0", "the activation 'hard_swish', whose code is not in the file"),
        ({"class_name": "__lambda__", "config": {"value": ["", None, None]}}, "3.5.0", "a lambda"),
        ({"value": ["", None, None]}, "2.15.0", "a lambda"),
    ],
)
def test_a_users_activation_is_refused_whatever_its_name(spelling, version, cause, tmp_path):
    with pytest.raises(GraphferryError, match=f"(?s){cause}.*--plugin"):
        answer(tmp_path, activation(spelling), version=version)


def test_a_plugin_can_register_an_activation(tmp_path, monkeypatch):
    monkeypatch.setattr(keras, "rules", dict(find_dialect("keras").rules))
    monkeypatch.setattr("graphferry.exporter.lowering.rules.users_rules", [])
    keras.layer("double")(lambda op, x: x * 2)
    np.testing.assert_array_equal(answer(tmp_path, activation(function(None, "mine>double"))), 2 * X)


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("2.2.4", [0.5, 0.375, 0.25, -0.375, -1, -1]),
        ("2.4.0", [0.5, 0.4375, 0.3125, -0.0625, -0.6875, -1]),
    ],
)
def test_bilinear_upsampling_once_lined_up_corners(version, expected, tmp_path):
    row = layer("Reshape", "row", target_shape=[1, 3, 1])
    wider = layer("UpSampling2D", "y", size=[1, 2], interpolation="bilinear")
    assert answer(tmp_path, row, wider, version=version).ravel().tolist() == expected


@pytest.mark.parametrize(
    ("version", "expected"), [("3.15.0", [0.375, 0.125, 0]), ("3.16.0", [0.625, 0.375, 0])]
)
def test_sparsemax_once_gave_no_distribution(version, expected, tmp_path):
    assert answer(tmp_path, activation("sparsemax"), version=version).ravel().tolist() == expected


def test_a_layer_that_keras_quantized_says_so(tmp_path):
    with pytest.raises(
        GraphferryError, match=r"(?s)quantized by Keras \(int8_from_float32.*--precision int8"
    ):
        policy = {"class_name": "QuantizedDTypePolicy", "config": {"mode": "int8", "source_name": "float32"}}
        config = {"class_name": "Int8QuantizationConfig", "config": {}}
        answer(tmp_path, layer("Dense", "y", units=2, dtype=policy, quantization_config=config))


def test_a_users_layer_is_not_taken_for_that_of_an_application(tmp_path):
    with pytest.raises(GraphferryError, match="survival"):
        answer(tmp_path, layer("StochasticDepth", "y", survival=0.5))
