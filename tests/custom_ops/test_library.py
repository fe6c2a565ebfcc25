"""Finding, describing and building the native library."""

import re
import shutil
import sys

import pytest

from graphferry import GraphferryError, custom_ops
from support.native_build import need
from support.native_host import SOURCES, ToolError, execute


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


def test_cpp_declarations_are_those_of_the_catalog(tmp_path):
    execute(sys.executable, "-m", "graphferry.custom_ops", tmp_path / "declarations.h")
    assert (SOURCES / "declarations.h").read_text() == (tmp_path / "declarations.h").read_text(), (
        "run: python -m graphferry.custom_ops custom_ops/src/declarations.h"
    )
