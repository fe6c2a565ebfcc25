"""Run a random program before and after the rewrites. The reference has none, nor onnxruntime's own."""

import os
from collections import Counter

import numpy as np
import onnx_ir
import onnxruntime

from graphferry import ir
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.lowering.driver import lower
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.rewrites import keep_precision, speed_up
from graphferry.exporter.rewrites.crashes import guard_against_crashes
from graphferry.exporter.stages import stages
from graphferry.ir import ops
from graphferry.protos import onnx_outline
from graphferry.server.row_analysis.analysis import why_not_independent


class Sketch:
    """A program under construction, with its feeds and a source of chance."""

    def __init__(self, seed):
        self.random, self.feeds = np.random.default_rng(seed), {}

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def floats(self, *shape):
        return self.random.normal(size=shape).astype("float32")

    def input(self, *shape, unknown=(0,), values=None):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = self.floats(*shape) if values is None else values
        declared = [None if axis in unknown else size for axis, size in enumerate(shape)]
        return ir.data(name, declared, self.feeds[name].dtype)

    def weight(self, array):
        return ir.parameter(f"w{self.random.integers(1 << 60)}", np.asarray(array))

    def normal(self, *shape):
        return self.weight(self.floats(*shape))

    def conv(self, x, channels, *, kernel=None, groups=1, **attributes):
        kernel = [kernel or self.pick(1, 2, 3)] * (len(x.shape) - 2)
        shape = (channels, x.shape[1] // groups, *kernel)
        weight = self.weight(self.floats(*shape) / np.float32(np.sqrt(np.prod(shape[1:]))))
        return ops.conv(x, weight, self.pick(None, self.normal(channels)), group=groups, **attributes)

    def affine(self, x, axis):
        """Scale or shift the channels along an axis, in any spelling."""
        rank, channels = len(x.shape), x.shape[axis]
        along = [channels] + [1] * (rank - 1 - axis % rank)
        shape = self.pick([], [1], along, [1] * (rank - len(along)) + along)
        c = self.weight((self.random.uniform(0.5, 1.5, shape) * self.pick(1, -1)).astype("float32"))
        spellings = [
            lambda: x + c,
            lambda: c + x,
            lambda: x - c,
            lambda: c - x,
            lambda: x * c,
            lambda: x / c,
            lambda: -x,
        ]
        if axis % rank == 1:
            variance = self.weight(self.random.uniform(0.5, 2, channels).astype("float32"))
            spellings += [
                lambda: ops.batch_normalization(x, *(self.normal(channels) for _ in range(3)), variance)
            ] * 2
        return self.pick(*spellings)()


def run(model, feeds, *, optimized):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    proto = onnx_ir.to_proto(model).SerializeToString()
    return onnxruntime.InferenceSession(proto, options, ["CPUExecutionProvider"]).run(None, feeds)


def seeds(count):
    """A longer run is for a quiet machine: GRAPHFERRY_REWRITE_SEEDS=2000."""
    return range(int(os.environ.get("GRAPHFERRY_REWRITE_SEEDS", count)))


def is_batchable(model):
    outline = onnx_outline.Model.FromString(onnx_ir.to_proto(model).SerializeToString())
    return why_not_independent(outline, has_user_library=False) is None


def lowered(build, sketch):
    """Return the model of what `build(sketch)` returns, before the rewrites for speed, and its feeds."""
    with ir.Program() as program:
        outputs = build(sketch)
    pruned = program.prune(outputs if isinstance(outputs, list) else [outputs])
    feeds = {name: sketch.feeds[name] for name in pruned.inputs}
    model = lower(Signature(pruned), find_dialect, portable=False)
    for stage in stages(portable=False):
        if stage not in (keep_precision, guard_against_crashes):  # They would hide what `change` looks for.
            stage(model)
    return model, feeds


def rewritten(build, seed=0, change=speed_up, tolerance=2e-5):
    """Check that `change` keeps the results of what `build(sketch)` returns, and count the nodes left."""
    model, feeds = lowered(build, Sketch(seed))
    names, expected = [value.name for value in model.graph.outputs], run(model, feeds, optimized=False)
    change(model)
    assert [value.name for value in model.graph.outputs] == names
    assert all(value.uses() for value in model.graph.initializers.values())
    for got, wanted in zip(run(model, feeds, optimized=True), expected, strict=True):
        if wanted.dtype.kind == "f":
            scale = max(1, np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
            np.testing.assert_allclose(got, wanted, atol=tolerance * scale, strict=True)
        else:
            np.testing.assert_array_equal(got, wanted, strict=True)
    return Counter(node.op_type for node in model.graph.all_nodes())
