"""Finding, describing and building the native library."""

import re
import shutil
import sys

import pytest

from graphferry import GraphferryError, custom_ops
from support.native_build import SOURCES, ToolError, execute, need, nvcc


def test_import_is_light():
    script = "import sys, graphferry.custom_ops; print(*sys.modules)"
    modules = execute(sys.executable, "-c", script).decode().split()
    assert "graphferry.custom_ops" in modules
    assert not {"onnx", "onnx_ir", "onnxruntime"} & set(modules)


def test_library_says_how_it_was_built():
    assert custom_ops.has_library()
    pattern = r"CPU only \(.+\)|CPU \(.+\) and CUDA \(nvcc [\d.]+, architectures .+\)"
    assert re.fullmatch(pattern, custom_ops.describe_library())


def test_missing_library_comes_with_a_way_out(monkeypatch):
    monkeypatch.setattr(custom_ops, "_FILE_NAME", "absent.so")
    assert not custom_ops.has_library()
    assert custom_ops.describe_library() == "not installed"
    with pytest.raises(GraphferryError, match=r"Install a C\+\+17 compiler and reinstall"):
        custom_ops.library_path()


def test_without_nvcc_only_a_demand_for_cuda_fails(tmp_path):
    cmake = need(shutil.which("cmake"), "cmake")

    def configure(choice):
        execute(
            cmake, "-S", SOURCES.parent, "-B", tmp_path, f"-DGF_CUDA={choice}", CUDACXX=shutil.which("false")
        )

    configure("AUTO")
    with pytest.raises(ToolError, match="no working nvcc"):
        configure("ON")
    with pytest.raises(ToolError, match="must be AUTO, ON or OFF"):
        configure("yes")


@pytest.mark.parametrize(
    "source", sorted(SOURCES.rglob("*.cu")), ids=lambda path: str(path.relative_to(SOURCES))
)
def test_nvcc_compiles_without_warnings_or_spills(source, tmp_path):
    strict = [
        "-Werror=all-warnings",
        "-Xptxas=-warn-spills,-warn-lmem-usage",
        "-Xcompiler=-Wall,-Wextra,-Werror",
    ]
    execute(
        nvcc(),
        "-std=c++17",
        "-O3",
        "-arch=sm_80",
        *strict,
        f"-I{SOURCES}",
        "-c",
        source,
        "-o",
        tmp_path / "o",
    )
    assert (tmp_path / "o").stat().st_size > 0
