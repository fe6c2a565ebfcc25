"""Small ONNX files, written as text, and onnxruntime's answers for them."""

import numpy as np
import onnx
import onnxruntime

import graphferry


def parsed(text, opset=21, ir_version=10):
    imports = f'"" : {opset}, "ai.onnx.ml" : 1, "com.microsoft" : 1, "local" : 1'
    return onnx.parser.parse_model(f"<ir_version: {ir_version}, opset_import: [{imports}]> {text}")


def written(folder, model, opset=21):
    """Save a model, or the text of one, and return its path."""
    onnx.save(parsed(model, opset) if isinstance(model, str) else model, folder / "source.onnx")
    return folder / "source.onnx"


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def answers(file, feeds, *, optimized=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"]).run(None, feeds)


def assert_export_agrees(file, feeds, **options):
    """The export must answer as onnxruntime does for the original. Return the export."""
    exported = graphferry.export(file, file.parent / "out", check=False, **options)
    pairs = zip(answers(exported.path, feeds), answers(file, feeds, optimized=False), strict=True)
    for actual, expected in pairs:
        if isinstance(expected, np.ndarray) and expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)
        else:
            np.testing.assert_equal(actual, expected)
    return exported
