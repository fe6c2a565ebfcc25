"""Small programs and helpers that several test files share."""

from types import SimpleNamespace

import numpy as np

import graphferry
from graphferry import ir


def run(program, feeds, fetch=None):
    return graphferry.Session(program).run(feeds, fetch)


def floats(*shape, seed=0, dtype="float32"):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def types_in(program):
    return [operator.type for operator in program.operators()]


def classifier(optimizer=None, seed=7):
    """A network with batch norm and dropout, a loss, an optimizer and a batch to train on."""
    with ir.Program(seed=seed) as program:
        pixels = ir.data("pixels", ("batch", 8), "float32")
        label = ir.data("label", ("batch",), "int64")
        with ir.name_scope("hidden"):
            hidden = ir.nn.batch_norm(ir.nn.linear(pixels, 6))
            hidden = ir.nn.dropout(ir.ops.relu(hidden), 0.2)
        logits = ir.nn.linear(hidden, 3, name="logits")
        loss = ir.nn.cross_entropy(logits, label, name="loss")
        (optimizer or ir.optim.Adam(0.01)).minimize(loss)
    batch = {"pixels": floats(16, 8), "label": np.arange(16) % 3}
    return SimpleNamespace(program=program, logits=logits, loss=loss, batch=batch)


def classifier_by_hand(program, pixels):
    """What `classifier` computes in inference mode, in NumPy."""
    w = {variable.name: variable.numpy() for variable in program.variables() if variable.persistable}
    hidden = pixels @ w["hidden/linear/weight"] + w["hidden/linear/bias"] - w["hidden/batch_norm/mean"]
    hidden = hidden / np.sqrt(w["hidden/batch_norm/variance"] + 1e-5) * w["hidden/batch_norm/scale"]
    return np.maximum(hidden + w["hidden/batch_norm/bias"], 0) @ w["linear/weight"] + w["linear/bias"]


def foreign(program, op_type, inputs, output, role=ir.Role.FORWARD, dialect="other", **attributes):
    """Append an operator that nothing has a rule for. `output` is a variable, or a name for a new one."""
    if isinstance(output, str):
        output = program.add(ir.Variable(program, output, inputs[0].type.without_value()))
    names = tuple(variable.name for variable in inputs)
    program.append(ir.Operator(dialect, op_type, names, (output.name,), attributes, role=role))
    return output
