"""The manual's plugin with a Python kernel, from the command line to the server."""

import dataclasses
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.custom_ops import CustomOp, catalog, register
from graphferry.exporter.lowering.rules import Dialect
from graphferry.exporter.paddle.rules.nn.activation import softmax
from support.native_host import execute
from support.paddle_files import LegacyModel
from support.serving import serve

MANUAL = (Path(__file__).parents[2] / "docs" / "custom-ops.md").read_text()


def test_an_unsupported_operator_is_exported_and_served_through_it(tmp_path):
    plugin = tmp_path / "quantile.py"
    plugin.write_text(re.search(r"## Kernels in Python.*?```python\n(.*?)```", MANUAL, re.DOTALL)[1])
    model = LegacyModel().data("x", (-1, -1)).op("row_quantile", {"X": "x"}, {"Out": "y"}, q=0.25).fetch("y")
    exported = tmp_path / "models/quantile/1"
    printed = execute(
        sys.executable, "-m", "graphferry", "export", model.save(tmp_path), "-o", exported, "--plugin", plugin
    )
    assert f"Serve it with: graphferry serve {exported} --plugin {plugin}\n" in printed.decode()

    with pytest.raises(GraphferryError, match=r"no kernel for the op graphferry.python.Quantile.*--plugin"):
        graphferry.Session(exported)  # This process has not loaded the plugin.

    with (
        serve(tmp_path / "models", "--plugin", plugin) as server,
        graphferry.Client(server.grpc_address) as client,
    ):
        with pytest.raises(GraphferryError, match=r"INVALID_ARGUMENT.*Quantile: IndexError"):
            client.infer("quantile", {"x": np.zeros((1, 0), np.float32)})
        x = np.float32([[4, 0, 2, 1, 3], [10, 50, 30, 20, 40]])
        assert client.infer("quantile", {"x": x})["y"].tolist() == [1, 20]


@pytest.mark.parametrize("plugin_is_first", [False, True])
def test_a_plugins_rule_outranks_ours(plugin_is_first):
    def mine(op, x):
        return x

    dialect = Dialect("toy")
    for function in (mine, softmax) if plugin_is_first else (softmax, mine):
        dialect.rule("softmax")(function)
    assert dialect.rules["softmax"].function is mine
    with pytest.raises(GraphferryError, match="already has a rule"):
        dialect.rule("softmax")(mine)


def test_a_plugin_may_have_the_name_of_one_of_our_python_kernels(monkeypatch):
    ours = CustomOp("Shrink2", {"x": "float32[]"}, {"y": "float32[]"}, python=lambda x: x / 2)
    monkeypatch.setitem(catalog.OPS, ours.name, ours)
    assert ir.ops.shrink2(12.0) == 6
    register(dataclasses.replace(ours, domain="com.example", python=lambda x: x - 2))
    assert ir.ops.shrink2(12.0) == 10
