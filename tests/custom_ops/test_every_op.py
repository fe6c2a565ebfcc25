"""What holds for every op under onnxruntime: for its CPU kernel, and its body as a function and inlined."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

from graphferry import GraphferryError
from graphferry.custom_ops.catalog import OPS
from graphferry.custom_ops.declaration import DOMAIN
from support.native_models import WAYS, open_shapes, run, runner
from support.op_suites import SUITES

FAILURES = (Fail, InvalidArgument, RuntimeException)  # which one depends on the version
every_suite = pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)


def assert_matches_reference(suite, case, ways, *, fixed_shapes, threads=1, note=""):
    op, expected = OPS[suite.op], suite.expected(case)
    shapes = None if fixed_shapes else open_shapes(op, case.inputs, suite.fixed_sizes)
    for way in ways if op.body else ["kernel"]:
        suite.assert_equal(run(way, op, case, shapes, threads), expected, f"{way} {note} {case.attributes}")


def test_every_op_has_a_suite():
    native = [op for op in OPS.values() if op.domain == DOMAIN and not op.python]
    assert set(SUITES) == {op.name for op in native if not op.has_strings}


@pytest.mark.slow
@every_suite
def test_kernel_and_body_equal_the_reference_on_random_draws(suite):
    for seed in range(120):
        ways = WAYS if seed % 15 == 0 else WAYS[:2] if seed < 50 else WAYS[:1]
        assert_matches_reference(suite, suite.drawn(seed), ways, fixed_shapes=seed % 2, note=f"seed {seed}")


@every_suite
def test_large_inputs_on_several_threads(suite):
    for case in suite.large:
        assert_matches_reference(suite, case, WAYS[:2], fixed_shapes=True, threads=3)


@every_suite
@pytest.mark.parametrize("fixed_shapes", [False, True])
def test_empty_inputs(suite, fixed_shapes):
    for case in suite.empty:
        assert_matches_reference(
            suite, case, WAYS[:2], fixed_shapes=fixed_shapes, note=[x.shape for x in case.inputs]
        )


@every_suite
def test_one_session_serves_concurrent_calls(suite):
    (inputs, attributes), op = suite.large[0], OPS[suite.op]
    kernel = runner("kernel", op, attributes, threads=2, dtype=inputs[0].dtype)
    requests = [inputs, [inputs[0][::-1].copy(), *inputs[1:]]]
    answers = [kernel(*request) for request in requests]
    with ThreadPoolExecutor(4) as pool:
        for outputs, alone in zip(pool.map(lambda x: kernel(*x), requests * 20), answers * 20, strict=True):
            suite.assert_equal(outputs, alone)


def misshapen(op, inputs):
    """Yield the inputs with one rank changed, or one axis that the declaration ties down."""
    axes = [axis for tensor in op.input_tensors for axis in tensor.axes]
    for position, (tensor, x) in enumerate(zip(op.input_tensors, inputs, strict=True)):
        tied = [i for i, axis in enumerate(tensor.axes) if axis.isdigit() or axes.count(axis) > 1]
        for changed in [x[None], x[0, ...], *(np.delete(x, 0, axis) for axis in tied)]:
            yield [*inputs[:position], changed, *inputs[position + 1 :]]


@every_suite
def test_shapes_that_break_the_declaration_are_refused(suite):
    (inputs, attributes), op = suite.large[0], OPS[suite.op]
    kernel = runner("kernel", op, attributes, dtype=inputs[0].dtype)
    shapes = open_shapes(op, inputs, suite.fixed_sizes)
    body = runner("function", op, attributes, shapes, dtype=inputs[0].dtype) if op.body else kernel
    for wrong in misshapen(op, inputs):
        with pytest.raises(GraphferryError) as at_export:
            op.output_shapes([x.shape for x in wrong], attributes)
        with pytest.raises(InvalidArgument) as in_kernel:
            kernel(*wrong)
        assert str(at_export.value) in str(in_kernel.value)
        with pytest.raises(FAILURES):
            body(*wrong)


@every_suite
def test_kernel_survives_odd_numbers_and_sizes(suite):
    """Whatever a request holds, the answer is the declared shapes or a refusal."""
    op = OPS[suite.op]
    for case in map(suite.hostile, range(60)):
        try:
            outputs = run("kernel", op, case)
        except InvalidArgument as refusal:
            assert f"{op.name}: " in str(refusal)
            continue
        declared = op.output_shapes([x.shape for x in case.inputs], case.attributes)
        for output, shape in zip(outputs, declared, strict=True):
            assert all(size in (None, actual) for size, actual in zip(shape, output.shape, strict=True))


@every_suite
def test_kernel_needs_every_attribute(suite):
    op, attributes = OPS[suite.op], suite.large[0].attributes
    assert set(attributes) == set(op.attributes)
    for name, default in op.attributes.items():
        with pytest.raises(FAILURES, match=f"needs the .* attribute {name}"):
            runner("kernel", op, {key: value for key, value in attributes.items() if key != name})
        odd = {bool: 2, int: 2**31, float: np.nan, str: "odd"}[type(default)]
        with pytest.raises(FAILURES, match=f"{op.name}: {name} must be"):
            runner("kernel", op, attributes | {name: odd})
