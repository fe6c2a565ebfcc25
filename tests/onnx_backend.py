"""Export each backend test model of the onnx package, run the export, and count the outcomes.

    python tests/onnx_backend.py [--only REGEX] [--opset N] [--open-sizes] [--verbose]

A model is held to the package's own answers. Where onnxruntime does not give those from the original, the
outcome is counted apart, and does not fail the command.
"""

import argparse
import ctypes
import importlib
import pkgutil
import re
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper
from onnx.backend.test import loader
from onnx.backend.test.case import node

import graphferry
from graphferry.custom_ops import library_path

PASSED, REFUSED, WRONG, CRASHED = "passed", "refused", "wrong", "crashed"
NODE_MODULES = [module.name for module in pkgutil.walk_packages(node.__path__, f"{node.__name__}.")]


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    runs: list  # of (inputs, outputs)
    rtol: float = 1e-3
    atol: float = 1e-7


def node_cases(modules=NODE_MODULES):
    """The package computes an operator's cases as their module is imported, which takes a while."""
    with warnings.catch_warnings(action="ignore"):
        for module in modules:
            importlib.import_module(module)
    return as_cases(node._NodeTestCases)


def as_cases(tests):
    return [Case(test.name, test.model, test.data_sets, test.rtol, test.atol) for test in tests]


def stored_cases():
    def values(folder, kind, formals):
        for file, formal in zip(sorted(folder.glob(f"{kind}_*.pb")), formals, strict=True):
            if formal.type.HasField("sequence_type"):
                yield numpy_helper.to_list(onnx.SequenceProto.FromString(file.read_bytes()))
            else:
                yield onnx.load_tensor(file)

    for file in sorted(Path(loader.DATA_DIR).glob("*/*/model.onnx")):
        model = onnx.load(file)
        runs = [
            (
                list(values(folder, "input", fed_inputs(model))),
                list(values(folder, "output", model.graph.output)),
            )
            for folder in sorted(file.parent.glob("test_data_set_*"))
        ]
        yield Case(file.parent.name, model, runs)


def light_cases():
    """Published networks, with weights that the graph itself makes. The package's runner feeds this ramp."""
    for file in sorted(Path(loader.DATA_DIR, "light").glob("*.onnx")):
        model = onnx.load(file)
        shapes = [[dim.dim_value or 1 for dim in x.type.tensor_type.shape.dim] for x in fed_inputs(model)]
        inputs = [
            (np.arange(np.prod(shape)) / np.prod(shape)).astype("float32").reshape(shape) for shape in shapes
        ]
        outputs = [
            onnx.load_tensor(output) for output in sorted(file.parent.glob(f"{file.stem}_output_*.pb"))
        ]
        yield Case(file.stem, model, [(inputs, outputs)], rtol=2e-3)


def fed_inputs(model):
    stored = {tensor.name for tensor in model.graph.initializer}
    return [x for x in model.graph.input if x.name not in stored]


def as_value(given):
    if isinstance(given, onnx.TensorProto):
        return numpy_helper.to_array(given)
    if isinstance(given, list):
        return [as_value(item) for item in given]
    return None if given is None else np.asarray(given)


def is_unknown_to_numpy(value):
    return isinstance(value, np.ndarray) and value.dtype.isbuiltin == 2


def as_ort_value(array):
    """onnxruntime takes bfloat16, float8 and int4 only as raw bytes."""
    tensor = numpy_helper.from_array(array)
    value = ort.OrtValue.ortvalue_from_shape_and_type(array.shape, tensor.data_type)
    ctypes.memmove(value.data_ptr(), tensor.raw_data, len(tensor.raw_data))
    return value


def from_ort_value(value):
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return numpy_helper.to_array(
        onnx.TensorProto(dims=value.shape(), data_type=value.element_type(), raw_data=data)
    )


def check(file, case):
    """Raise an AssertionError unless a stock onnxruntime gives the case's answers from this file."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.register_custom_ops_library(str(library_path()))
    session = ort.InferenceSession(file, options, ["CPUExecutionProvider"])
    for inputs, outputs in case.runs:
        feeds = {x.name: as_value(value) for x, value in zip(fed_inputs(case.model), inputs, strict=True)}
        expected = as_value(list(outputs))
        if any(map(is_unknown_to_numpy, [*feeds.values(), *expected])):
            raw = {name: as_ort_value(value) for name, value in feeds.items()}
            actual = [from_ort_value(value) for value in session.run_with_ort_values(None, raw)]
        else:
            actual = session.run(None, feeds)
        assert_same(actual, expected, case)


def assert_same(actual, expected, case):
    if expected is None:
        assert actual is None
    elif isinstance(expected, list):
        assert isinstance(actual, list) and len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, case)
    elif expected.dtype.kind in "OU":
        assert actual.tolist() == expected.tolist()
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (actual.dtype, actual.shape)
        if "float" in expected.dtype.name:
            rtol = (
                max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
            )  # as onnx's runner
            np.testing.assert_allclose(actual.astype("float64"), expected.astype("float64"), rtol, case.atol)
        else:
            np.testing.assert_array_equal(actual, expected)


def with_open_sizes(model):
    """Call every size of every input "N", as some tools do."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for value in fed_inputs(copy):
        for dim in value.type.tensor_type.shape.dim:
            dim.dim_param = "N"
    return copy


def outcome(case, folder, *, open_sizes=False, **options):
    """Return what became of the case, and why."""
    onnx.save(with_open_sizes(case.model) if open_sizes else case.model, folder / "source.onnx")
    try:
        exported = graphferry.export(folder / "source.onnx", folder / "exported", **options)
    except graphferry.GraphferryError as error:
        return REFUSED, " ".join(str(error).replace(str(folder), "").split())
    except Exception:
        return CRASHED, traceback.format_exc()
    try:
        check(exported.path, case)
    except Exception as error:
        return WRONG, " ".join(str(error).split())
    return PASSED, ""


def onnxruntime_passes(case):
    try:
        check(case.model.SerializeToString(), case)
    except Exception:
        return False
    return True


def main(cases=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="a regular expression for the models' names")
    parser.add_argument("--opset", type=int, help="to export to")
    parser.add_argument("--open-sizes", action="store_true", help=with_open_sizes.__doc__)
    parser.add_argument("--verbose", action="store_true", help="also list what does not fail the command")
    arguments = parser.parse_args()
    ort.set_default_logger_severity(4)

    counts = {True: Counter(), False: Counter()}
    for case in cases or [*node_cases(), *stored_cases(), *light_cases()]:
        if not re.search(arguments.only, case.name):
            continue
        is_held = onnxruntime_passes(case)
        with tempfile.TemporaryDirectory() as folder:
            result, why = outcome(case, Path(folder), open_sizes=arguments.open_sizes, opset=arguments.opset)
        counts[is_held][result] += 1
        if result == CRASHED or (is_held and result == WRONG) or (arguments.verbose and result != PASSED):
            print(
                f"{case.name}: {result}{'' if is_held else ', and onnxruntime fails'}: {why[-400:]}",
                flush=True,
            )
    for is_held, title in ((True, "passes"), (False, "fails")):
        listed = ", ".join(
            f"{counts[is_held][result]} {result}" for result in (PASSED, REFUSED, WRONG, CRASHED)
        )
        print(f"Of {counts[is_held].total()} models that onnxruntime {title}: {listed}")
    print(f"{time.process_time():.0f} CPU seconds")
    return int(bool(counts[True][WRONG] or counts[True][CRASHED] or counts[False][CRASHED]))


if __name__ == "__main__":
    sys.exit(main())
