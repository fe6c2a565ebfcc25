"""MulticlassNms under the stand-in host, with its CUDA kernel in the emulator."""

import pytest

from graphferry import custom_ops
from graphferry.custom_ops.catalog import OPS
from support.native_build import (
    CPU,
    CUDA,
    EMULATOR_FLAGS,
    HOST,
    SOURCES,
    EmulatedBuild,
    Host,
    ToolError,
    cxx,
    need,
)
from support.native_models import assert_identical
from support.nms_cases import crowd, draw, empty
from support.nms_corners import CORNERS
from support.nms_reference import multiclass_nms

NMS = OPS["MulticlassNms"]
KERNEL = SOURCES / "multiclass_nms" / "cuda_kernel.cu"

# Two tiles, the first one full; several rounds; both limits at work.
BUSY = crowd(1, 2, 1100, field=20, score_threshold=-1.0, nms_top_k=300, keep_top_k=150)
ADAPTIVE = crowd(2, 2, 100, nms_threshold=0.7, nms_eta=0.9, normalized=0, background_label=0)
LONG = crowd(1, 1, 200)  # The CPU kernel sorts it outright.
EMPTY = [empty(0, 2, 3), empty(2, 0, 3), empty(2, 3, 0)]


def assert_match_reference(host, cases):
    for inputs, attributes in cases:
        expected = multiclass_nms(*inputs, **attributes)
        for provider, waits in [(CPU, 0), (CUDA, 1)]:
            outputs, synchronisations = host.run(NMS, provider, inputs, attributes)
            assert_identical(outputs, expected, f"{provider}, {attributes}")
            assert synchronisations == waits


def test_emulated_kernel_equals_the_reference(tmp_path):
    host = EmulatedBuild(tmp_path).host()
    more_survivors_than_threads = crowd(1, 2, 2100, field=60, score_threshold=0.7, keep_top_k=600)
    more_rows_than_threads = crowd(3, 87, 2, keep_top_k=20, score_threshold=0.8)
    assert_match_reference(host, [more_survivors_than_threads, more_rows_than_threads])
    assert_match_reference(host, [case for case, _ in CORNERS.values()])
    assert_match_reference(host, [draw(seed, max_boxes=200) for seed in range(12)])
    with pytest.raises(ToolError, match="MulticlassNms: expected boxes"):
        host.run(NMS, CUDA, BUSY.inputs[::-1], BUSY.attributes)


def test_address_sanitizer_passes_the_kernels_and_catches_an_overrun(tmp_path):
    build = EmulatedBuild(tmp_path, "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
    assert_match_reference(build.host(), [BUSY, ADAPTIVE, LONG, *EMPTY])

    short = build.faulty_host(KERNEL, "(scratch, row_count + 1)", "(scratch, row_count)")
    with pytest.raises(ToolError, match="heap-buffer-overflow"):
        short.run(NMS, CUDA, *ADAPTIVE)


def test_thread_sanitizer_passes_the_kernels_and_catches_a_race(tmp_path):
    build = EmulatedBuild(tmp_path, "-fsanitize=thread")
    assert_match_reference(build.host(), [BUSY, ADAPTIVE])

    racy = build.faulty_host(KERNEL, "size, round);\n    __syncthreads();\n    if", "size, round);\n    if")
    with pytest.raises(ToolError, match="data race"):
        racy.run(NMS, CUDA, *ADAPTIVE)


def test_real_cuda_build_reports_a_failed_launch(tmp_path):
    need("CUDA" in custom_ops.describe_library(), "a library built with CUDA")
    cxx(*EMULATOR_FLAGS, HOST, custom_ops.library_path(), "-o", tmp_path / "host")
    with pytest.raises(ToolError, match="MulticlassNms: CUDA failed: "):  # The host hides every GPU.
        Host(tmp_path / "host").run(NMS, CUDA, *ADAPTIVE)
