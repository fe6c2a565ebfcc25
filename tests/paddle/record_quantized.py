"""Record a small network after each of Paddle's quantization tools. Run it with Paddle 2.6."""

import sys
import traceback
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
import paddle
from paddle import nn, quantization, static
from paddle.base import core
from paddle.base.framework import IrGraph
from paddle.quantization.observers import AbsmaxObserver
from paddle.static import quantization as passes

from support import case_sources

CASES = []
IMAGES = np.random.default_rng(0).normal(size=(4, 2, 4, 4)).astype("float32")
SPEC = [static.InputSpec([None, 2, 4, 4], "float32", "x")]
FILES = {"model_filename": "model.pdmodel", "params_filename": "model.pdiparams"}
LAYERS = ["conv2d", "depthwise_conv2d", "conv2d_transpose", "mul", "matmul_v2"]


def case(*draws):
    """A case saves a model in a folder, and may return another's folder, if Paddle cannot run its own."""

    def register(function):
        CASES.append((function, draws))
        return function

    return register


def network():
    return nn.Sequential(
        nn.Conv2D(2, 3, 3, padding=1),
        nn.BatchNorm2D(3),
        nn.ReLU(),
        nn.MaxPool2D(2),
        nn.Conv2D(3, 3, 1, groups=3),
        nn.Conv2DTranspose(3, 2, 2),
        nn.Flatten(),
        nn.Linear(18, 4),
    )


def static_network():
    paddle.enable_static()
    main, startup, executor = static.Program(), static.Program(), static.Executor("cpu")
    with static.program_guard(main, startup):
        x = static.data("x", [-1, 2, 4, 4])
        y = static.nn.fc(network()(x), 3)
    executor.run(startup)
    return main, x, y, executor


def save_in_floats(folder):
    main, x, y, executor = static_network()
    static.save_inference_model(f"{folder}/model", [x], [y], executor, program=main.clone(for_test=True))
    return x, executor


@case({"onnx_format": False}, {"onnx_format": True}, {"onnx_format": True, "weight_bits": 4})
def trained_eagerly(folder, **options):
    model = network()
    tool = quantization.ImperativeQuantAware(
        ["Conv2D", "Conv2DTranspose", "Linear"], "channel_wise_abs_max", **options
    )
    tool.quantize(model)
    model(paddle.to_tensor(IMAGES))
    model.eval()
    tool.save_quantized_model(model, f"{folder}/model", input_spec=SPEC)


@case({})
def converted(folder):
    observer = AbsmaxObserver()
    tool = quantization.PTQ(quantization.QuantConfig(activation=observer, weight=observer))
    model = network()
    model.eval()
    model = tool.quantize(model)
    model(paddle.to_tensor(IMAGES))
    paddle.jit.save(tool.convert(model), f"{folder}/model", input_spec=SPEC)


@case(
    {"onnx_format": False, "algo": "abs_max"},
    {"onnx_format": True, "algo": "avg", "is_full_quantize": True},
    {"onnx_format": False, "algo": "min_max"},
)
def calibrated(folder, **options):
    x, executor = save_in_floats(f"{folder}/floats")
    loader = paddle.io.DataLoader(
        paddle.io.Subset(IMAGES, range(4)), feed_list=[x], return_list=False, batch_size=2, places="cpu"
    )
    tool = passes.PostTrainingQuantization(
        executor, f"{folder}/floats", data_loader=loader, **FILES, **options
    )
    tool.quantize()
    tool.save_quantized_model(folder, **FILES)


@case({"bits": 8, "kind": "channel_wise_abs_max"}, {"bits": 16, "kind": "abs_max"})
def only_weights(folder, bits, kind):
    save_in_floats(f"{folder}/floats")
    tool = passes.WeightQuantization(f"{folder}/floats", **FILES)
    tool.quantize_weight_to_int(
        folder, *FILES.values(), ["conv2d", "depthwise_conv2d", "mul"], bits, kind, True
    )
    for file in Path(folder, "quantized_model").iterdir():
        file.rename(Path(folder, file.name))
    return f"{folder}/test_model"


@case({"kind": "channel_wise_abs_max", "freeze": False}, {"kind": "abs_max", "freeze": True})
def trained_as_a_graph(folder, kind, freeze):
    main, x, y, executor = static_network()
    where = {"scope": static.global_scope(), "place": paddle.CPUPlace()}
    training, graph = (IrGraph(core.Graph(main.clone(test).desc), for_test=test) for test in (False, True))
    for each in (training, graph):
        passes.QuantizationTransformPass(
            activation_quantize_type="moving_average_abs_max",
            weight_quantize_type=kind,
            quantizable_op_type=LAYERS,
            **where,
        ).apply(each)
    executor.run(training.to_program(), {"x": IMAGES}, [y.name])

    def save(prefix):
        program = graph.to_program()
        ends = ([program.global_block().var(end.name)] for end in (x, y))
        static.save_inference_model(prefix, *ends, executor, program=program, clip_extra=False)

    if freeze:
        passes.QuantizationFreezePass(weight_quantize_type=kind, **where).apply(graph)
    save(f"{folder}/floats/model")
    if freeze:
        passes.ConvertToInt8Pass(**where).apply(graph)
    save(f"{folder}/model")
    return f"{folder}/floats"


def record(build, options):
    paddle.disable_static()
    paddle.seed(0)
    with TemporaryDirectory() as folder, paddle.utils.unique_name.guard(), static.scope_guard(static.Scope()):
        runnable = build(folder, **options) or folder
        entries = {f"file:{name}": np.fromfile(Path(folder, name), np.uint8) for name in FILES.values()}
        paddle.enable_static()
        with static.scope_guard(static.Scope()):
            executor = static.Executor("cpu")
            program, _, fetches = static.load_inference_model(f"{runnable}/model", executor)
            (answer,) = executor.run(program, {"x": IMAGES * 1.1}, fetches)
    return entries | {"in0:x": IMAGES * 1.1, "out0:0": answer, "tolerance": 1e-5, "may_refuse": ""}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    traceback.extract_stack = list  # or Paddle writes this machine's paths into each operator
    recorded = {
        f"{build.__name__}-{number}/{key}": value
        for build, draws in CASES
        for number, options in enumerate(draws)
        for key, value in record(build, options).items()
    }
    source = case_sources.Source(Path(__file__), Path(__file__).parent)
    recorded |= case_sources.entry({build.__name__: source.hash(build.__name__) for build, _ in CASES})
    np.savez_compressed(Path(__file__).parent / "recorded" / "quantized-legacy.npz", **recorded)
