"""examples/custom_op, as a user would build and run it. Its plugin stays out of this process."""

import shutil
import sys

import numpy as np
import onnx
import pytest

import graphferry
from support.native_build import emulated_host, need, with_fault
from support.native_host import CUDA, LIBRARY, ToolError, execute
from support.paddle_files import LegacyModel

pytestmark = pytest.mark.slow

EXAMPLE = LIBRARY.parent / "examples" / "custom_op"
X = np.random.default_rng(0).standard_normal((3, 300), np.float32)
GAIN = np.linspace(-1, 2, 300, dtype=np.float32)
NORMALISED = X / np.sqrt((X.astype(float) ** 2).mean(1, keepdims=True) + 0.25) * GAIN


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    execute(sys.executable, "-m", "graphferry.custom_ops", folder / "declarations.h", EXAMPLE / "plugin.py")
    return folder


def export(folder, epsilon, *flags, plugin=EXAMPLE / "plugin.py"):
    model = LegacyModel().data("x", (-1, 300)).weight("gain", GAIN).variable("y", (-1, 300))
    model.op("my_rms_norm", {"X": "x", "Gain": "gain"}, {"Out": "y"}, epsilon=epsilon).fetch("y")
    model.data("square", (2, 2)).op("inverse", {"Input": "square"}, {"Output": "inverse"}).fetch("inverse")
    command = ["export", model.save(folder), "-o", folder / "out", "--plugin", plugin, *flags]
    execute(sys.executable, "-m", "graphferry", *command)
    return folder / "out"


def test_library_builds_and_runs_beside_ours(tmp_path):
    need(shutil.which("g++"), "g++")
    folder = shutil.copytree(EXAMPLE, tmp_path / "op")
    assert b"test_kernel_and_body ... passed" in execute(
        sys.executable, "-m", "graphferry", "op", "build", folder
    )
    library = folder / "build" / "libops.so"
    assert (b"normalise_rows" in library.read_bytes()) == bool(shutil.which("nvcc"))

    exported = export(tmp_path / "sound", 0.25, "--op-library", library)
    nodes = {(node.domain, node.op_type) for node in onnx.load(exported / "model.onnx").graph.node}
    assert {("com.example", "RmsNorm"), ("graphferry", "Inverse")} <= nodes
    feeds = {"x": X, "square": np.float32([[0, 2], [4, 0]])}
    for libraries in ([library], []):  # the kernel, and then the standard body
        y, inverse = graphferry.Session(exported, op_libraries=libraries).run(feeds)
        np.testing.assert_allclose(y, NORMALISED, rtol=1e-5)
        assert inverse.tolist() == [[0, 0.25], [0.5, 0]]

    # Only the kernel makes this check, which shows that it is the kernel that runs.
    with pytest.raises(graphferry.GraphferryError, match="RmsNorm: epsilon must not be negative"):
        graphferry.Session(export(tmp_path / "unsound", -1.0), op_libraries=[library]).run(feeds)

    # A Python kernel in the library's domain gives way to the library.
    in_python = tmp_path / "in_python.py"
    in_python.write_text((EXAMPLE / "plugin.py").read_text().replace("body=_body,", "python=print,"))
    assert export(tmp_path / "in_python", 0.25, "--op-library", library, plugin=in_python).exists()

    # An op with no standard body needs its kernel to be exported, and the message says so.
    bodiless = tmp_path / "bodiless.py"
    bodiless.write_text((EXAMPLE / "plugin.py").read_text().replace("body=_body,", ""))
    with pytest.raises(ToolError, match="--op-library PATH"):
        export(tmp_path / "bodiless", 0.25, plugin=bodiless)
    assert export(tmp_path / "bodiless", 0.25, "--op-library", library, plugin=bodiless).exists()


def run_emulated(kernel, sanitizer, generated, folder):
    host = emulated_host(
        folder / "host", sanitizer, [EXAMPLE / "cpu.cc", kernel], f"-I{generated}", f"-I{EXAMPLE}"
    )
    return host.run("RmsNorm", CUDA, [([X, GAIN], {"epsilon": 0.25})])[0].outputs[0]


def test_cuda_kernel_in_the_emulator(generated, tmp_path):
    np.testing.assert_allclose(
        run_emulated(EXAMPLE / "cuda.cu", "thread", generated, tmp_path), NORMALISED, rtol=1e-5
    )


@pytest.mark.parametrize(
    ("sanitizer", "correct", "faulty", "complaint"),
    [
        ("address", "op.gain[i]", "op.gain[i + 1]", "heap-buffer-overflow"),
        ("thread", "sums[thread + gap];\n    __syncthreads();", "sums[thread + gap];", "data race"),
    ],
    ids=["overrun", "race"],
)
def test_sanitizers_catch_a_planted_fault(sanitizer, correct, faulty, complaint, generated, tmp_path):
    with pytest.raises(ToolError, match=complaint):
        run_emulated(
            with_fault(EXAMPLE / "cuda.cu", correct, faulty, tmp_path), sanitizer, generated, tmp_path
        )
