"""Hold one graph to onnxruntime's unoptimized run, and name the pass that changes its answer."""

import contextlib
import functools
import re
from dataclasses import dataclass

import numpy as np
import onnx
import onnx_ir
import onnxruntime

from graphferry import GraphferryError
from graphferry.exporter.barriers import listed_passes
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.pipeline import to_onnx
from graphferry.runtime.optimizer.blame import PASSES, fewest_needed
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner
from optimizer import graphs

_TOLERANCES = {"float16": 2e-2, "float32": 1e-4, "float64": 1e-12}  # as shares of a result's largest element

# onnxruntime rounds these operators' constants to float32 even for float64, and an export does not.
_WITH_FLOAT32_CONSTANTS = (
    "BatchNormalization Elu Gelu HardSigmoid HardSwish LayerNormalization LeakyRelu Selu".split()
)


@dataclass(frozen=True)
class Finding:
    way: str  # "file" or "export"
    blamed: str
    symptom: str


def stock(model, feeds, *, optimized=True, without=()):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], enable_fallback=False, disabled_optimizers=list(without)
    )
    return session.run(None, {x.name: feeds[x.name] for x in session.get_inputs()})


def served(model, feeds, without=()):
    return Runner(model, Options(threads=1, passes_off=without)).run(None, feeds)


def drawn(seed, family=None):
    """Return the trial of the first of a seed's graphs that runs at all."""
    for graph in graphs.candidates(seed, family):
        with contextlib.suppress(Exception):  # onnxruntime's errors share no other base
            return Trial(graph)
    raise AssertionError("there are always more candidates")


class Trial:
    def __init__(self, graph):
        self.graph = graph
        self.file = graphs.as_file(graph).SerializeToString()
        self.expected = stock(self.file, graph.feeds, optimized=False)
        self.has_own_reference = False
        self.passes_listed = []  # by the export, where no barrier helps

    @functools.cached_property
    def export(self):
        """None if the exporter refuses the graph, or has no operator with the same meaning."""
        g = self.graph.sketch
        if g.opset < 13 and any(node.op_type.endswith(("max", "Dropout")) for node in g.nodes):
            return None  # Softmax and its kin once flattened their input, and Dropout's mask has changed.
        opset = max(g.opset, 13)
        try:
            program = graphs.as_program(self.graph)
            if program is None:
                return None
            model = to_onnx(Signature(program), portable=True, for_speed=True, opset=opset)
        except GraphferryError:
            return None
        self.passes_listed = listed_passes(model)
        return onnx_ir.to_proto(model).SerializeToString()

    def as_file(self):
        """Return what is wrong when `Runner` opens the graph as a stranger's file."""
        symptom = self.symptom(served, self.file)
        return symptom and Finding("file", self._blamed(served, self.file), symptom)

    def as_export(self):
        """Return what is wrong when a stock onnxruntime opens our export of the graph."""
        symptom = self.export and self.symptom(stock, self.export)
        if symptom and self._is_computed_otherwise():
            symptom = self.symptom(stock, self.export)
        if symptom:
            return Finding("export", self._blamed(stock, self.export), symptom)
        if self.passes_listed:
            return Finding("export", " and ".join(self.passes_listed), "is right here, but has a warning")
        return None

    def _is_computed_otherwise(self):
        """Whether the export gives other numbers with no optimizer. It is then held to those.

        It rounds each float16 result and sums in float64, which can show where digits cancel.
        """
        symptom = self.symptom(stock, self.export, optimized=False)
        if symptom and symptom.endswith("differ"):
            self.expected = stock(self.export, self.graph.feeds, optimized=False)
            self.has_own_reference = True
        return self.has_own_reference

    def _blamed(self, run, model):
        if self.symptom(stock, model, optimized=False):
            return "no pass"
        # The latest pass that helps is at fault. An earlier one may only have prepared the pattern for it.
        needed = fewest_needed(PASSES[::-1], lambda passes: not self.symptom(run, model, without=passes))
        return " and ".join(needed or ["a pass that cannot be turned off"])

    def symptom(self, run, model, **options):
        try:
            results = run(model, self.graph.feeds, **options)
        except Exception as error:
            if self._is_known_limit(error):
                return None
            return "fails: " + " ".join(str(error).split())[-160:]
        for got, wanted in zip(results, self.expected, strict=True):
            if got.shape != wanted.shape or got.dtype != wanted.dtype:
                return f"gives {got.dtype}{list(got.shape)} for {wanted.dtype}{list(wanted.shape)}"
        for position, (got, wanted) in enumerate(zip(results, self.expected, strict=True)):
            wrong = ~self._agrees(position, got, wanted)
            if wrong.any():
                return (
                    f"gives {got[wrong][0]} for {wanted[wrong][0]}, and {wrong.sum()} of {wrong.size} differ"
                )
        return None

    def _is_known_limit(self, error):
        """Some passes stay on though they can make an unusual input fail: see docs/optimizer.md."""
        feeds = self.graph.feeds.values()
        if "cannot be reshaped" in str(error) and self.graph.family == "computed_shape":
            return any(x.size == 0 for x in feeds)
        if "EmbedLayerNormalization" in str(error) and "index out of range" in str(error):
            return any(x.dtype.kind == "i" and (x < 0).any() for x in feeds)
        return bool(re.search(r"Scale and .* must match .* X\.shape=\{(\d+,)*1\}", str(error)))

    def _agrees(self, position, got, wanted):
        step = self.graph.sketch.step
        if wanted.dtype.kind != "f":
            return np.abs(got.astype("int64") - wanted) <= 1 if step else np.asarray(got == wanted)
        with np.errstate(all="ignore"):
            error = np.abs(got.astype("float64") - wanted)
            allowed = self._tolerance * _largest(wanted) + 1.01 * step
            agrees = (got == wanted) | np.isnan(wanted) | (error <= allowed)
            if agrees.all():
                return agrees
            return agrees | (error <= allowed + 4 * self._rounding_noise[position])

    @functools.cached_property
    def _tolerance(self):
        """That of the coarsest floats in the graph."""
        g = self.graph.sketch
        dtypes = {str(value.dtype) for value in g.types.values()}
        share = next((share for dtype, share in _TOLERANCES.items() if dtype in dtypes), 0)
        has_float32_constants = any(node.op_type in _WITH_FLOAT32_CONSTANTS for node in g.nodes)
        return max(share, 1e-6) if has_float32_constants else share

    @functools.cached_property
    def _rounding_noise(self):
        """How far each result moves when the inputs move by their last bits, as where digits cancel."""
        random = np.random.default_rng(0)
        noise = [0.0] * len(self.expected)
        for _ in range(8):
            feeds = {name: _jittered(random, x) for name, x in self.graph.feeds.items()}
            try:
                results = stock(self.file, feeds, optimized=False)
            except Exception:
                continue
            for position, (got, wanted) in enumerate(zip(results, self.expected, strict=True)):
                if got.shape == wanted.shape and got.dtype.kind == "f":
                    noise[position] = max(noise[position], _largest(got.astype("float64") - wanted))
        return noise

    def __str__(self):
        texts = [
            onnx.printer.to_text(onnx.load_from_string(model)) for model in (self.file, self.export) if model
        ]
        return "\n\nThe export:\n".join(texts)


def _largest(x):
    return float(np.abs(x[np.isfinite(x)]).max(initial=0))


def _jittered(random, x):
    if x.dtype.kind != "f":
        return x
    return np.asarray(x * (1 + np.finfo(x.dtype).eps * random.integers(-2, 3, x.shape)), x.dtype)
