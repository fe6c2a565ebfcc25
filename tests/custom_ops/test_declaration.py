"""Declaring and registering an op, and the types that follow from a declaration."""

import dataclasses

import numpy as np
import pytest

from graphferry import GraphferryError, custom_ops
from graphferry.custom_ops import CustomOp, catalog
from graphferry.ir import ops

PAIRS = CustomOp(
    name="Pairs",
    domain="com.example",
    inputs={"x": "float32[rows, 4]", "y": "int64[rows, columns]"},
    outputs={"z": "float32[rows, 2 * columns - step + 1, found]"},
    attributes={"step": 3},
)


@pytest.mark.parametrize(
    ("x", "y", "z"),
    [
        ((2, 4), ("n", 5), (2, 8, None)),
        (("n", None), (2, "m"), (2, None, None)),
        ((None, 4), ("n", 1), ("n", 0, None)),
        (("n", 4), (None, 5), ("n", 8, None)),
    ],
)
def test_output_shapes_keep_all_that_is_known(x, y, z):
    assert PAIRS.output_shapes([x, y], PAIRS.attributes) == [z]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": {"x": "float32"}}, r"`x` needs a type such as 'float32\[rows, 4\]'"),
        ({"inputs": {"x": "float16[rows]"}}, "not float16"),
        ({"inputs": {"x": "float32[rows * 2]"}}, "cannot have the axis"),
        ({"inputs": {"x": "host float32[rows]"}}, "the first input must be where the kernel runs"),
        ({"inputs": {"rows": "float32[rows]"}}, "'rows' names two things"),
        ({"outputs": {"z": "float32|float64[rows]"}}, "must offer the dtypes that an input offers"),
        ({"outputs": {}}, "it needs an input and an output"),
        ({"attributes": {"mode": None}}, "must default to a bool, int, float or str"),
        ({"attributes": {"sizes": (1, 0.5)}}, "a tuple of ints or of floats"),
        ({"inputs": {"x": "string|int64[rows]"}}, "string cannot be one of a choice"),
        ({"name": "Two words"}, "is not an identifier"),
        ({"domain": ""}, "cannot name a domain"),
    ],
)
def test_mistakes_in_a_declaration_are_named(change, message):
    with pytest.raises(GraphferryError, match=message):
        dataclasses.replace(PAIRS, **change)


def test_an_op_registers_once_under_a_name_and_domain_of_its_own(monkeypatch):
    monkeypatch.setattr(catalog, "OPS", dict(catalog.OPS))
    with pytest.raises(GraphferryError, match="needs a domain other than 'graphferry'"):
        custom_ops.register(dataclasses.replace(PAIRS, domain="graphferry"))
    custom_ops.register(PAIRS)
    assert catalog.OPS["Pairs"] is PAIRS
    for name in ("Pairs", "YoloBox", "Relu"):
        with pytest.raises(GraphferryError, match=f"already an op named {name}"):
            custom_ops.register(dataclasses.replace(PAIRS, name=name))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_op_with_a_choice_of_dtypes_keeps_the_one_given(dtype):
    np.testing.assert_array_equal(
        ops.inverse(np.full((1, 1, 1), 3, dtype)), np.full((1, 1, 1), 1 / 3, dtype), strict=True
    )


def test_inputs_must_make_the_same_choice():
    with pytest.raises(GraphferryError, match="TriangularSolve takes inputs of one dtype"):
        ops.triangular_solve(np.ones((1, 1, 1), "float32"), np.ones((1, 1, 1), "float64"))


@pytest.mark.parametrize(
    ("name", "value"),
    [("nms_eta", np.nan), ("nms_eta", "1"), ("normalized", 2), ("nms_top_k", 0.5), ("nms_top_k", 2**31)],
)
def test_bad_attributes_are_refused(name, value):
    with pytest.raises(GraphferryError, match=f"MulticlassNms's `{name}` takes a"):
        ops.multiclass_nms(np.ones((1, 1, 4)), np.ones((1, 1, 1)), **{name: value})
