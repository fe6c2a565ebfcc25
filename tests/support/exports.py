"""Export a recorded model, and judge it."""

import onnx_ir
import onnxruntime

import graphferry
from graphferry.custom_ops import with_our_library
from graphferry.ir.feeds import checked_feeds
from graphferry.ir.onnx.runtime import input_types
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner


def has_only_standard_bodies(path):
    """Whether an exported model runs without the custom-op library."""
    model = onnx_ir.load(path)
    custom = (
        node for node in model.graph.all_nodes() if node.domain and not node.domain.startswith("ai.onnx")
    )
    return all(node.op_identifier() in model.functions for node in custom)


def check_export(recording, folder):
    """The export must give the recorded answers, and so must its standard bodies on a stock runtime."""
    try:
        result = graphferry.export(**recording.arguments(folder), out_dir=folder / "out")
    except graphferry.GraphferryError as error:
        if recording.may_refuse and recording.may_refuse in str(error):
            return
        raise
    # Not a Session, which would turn off a pass that gets the export wrong for everyone else.
    runner = Runner(result.path, Options(libraries=with_our_library(), threads=1, is_guarded=True))
    inputs = input_types(runner)
    recording.check(lambda feeds: runner.run(None, checked_feeds(feeds, inputs, required=inputs)))
    if result.custom_ops and has_only_standard_bodies(result.path):
        stock = onnxruntime.InferenceSession(result.path, providers=["CPUExecutionProvider"])
        recording.check(lambda feeds: stock.run(None, feeds))
