"""`graphferry op new` and `graphferry op build`. CI also runs follow_the_manual.py, from the wheel."""

import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from graphferry.cli import main
from graphferry.cli.op import command
from graphferry.custom_ops import CustomOp
from support.native_build import need, with_fault
from support.native_host import ToolError, execute


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def op(*arguments, **environment):
    return CliRunner().invoke(main, ["op", *arguments], env=environment, catch_exceptions=False)


def build(folder):
    """In a process of its own, since the plugin registers rules."""
    need(shutil.which("g++"), "g++")
    return execute(sys.executable, "-m", "graphferry", "op", "build", folder, GF_CUDA="OFF", CXXFLAGS="-O0")


@pytest.mark.parametrize("name", ["SoftClip", "soft_clip", "softClip"])
def test_new_names_the_folder_as_typed_and_the_op_as_onnx_would(name):
    assert op("new", name).exit_code == 0
    files = {file.name: file.read_text() for file in Path(name).iterdir()}
    assert sorted(files) == ["cpu.cc", "cuda.cu", "kernel.h", "plugin.py", "test_op.py"]
    assert 'name="SoftClip"' in files["plugin.py"] and "ir.ops.soft_clip(" in files["test_op.py"]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        *((name, "Start with a letter") for name in ["", "../up", "a b", "a-b", "3d", "é", "a\n", "a" * 65]),
        *((name, "already an op named") for name in ["relu", "Topk", "YoloBox", "if", "Swish"]),
        ("EOF", "macros"),
        ("call", "C++ has another use"),
    ],
)
def test_new_refuses_an_odd_name(name, reason, tmp_path):
    result = op("new", name)
    assert result.exit_code == 1 and reason in result.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("file", ["Mine", "Mine/cpu.cc"])
def test_new_replaces_nothing(file, tmp_path):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text("mine")
    assert "already exists" in op("new", "Mine").stderr
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


@pytest.mark.parametrize(
    ("plugin", "reason"),
    [
        (None, "plugin.py does not exist"),
        ("", "registers no op"),
        ("\n1 / 0", "line 2"),
        ("(", "SyntaxError"),
    ],
)
def test_build_needs_a_plugin_that_declares_an_op(plugin, reason):
    if plugin is not None:
        Path("plugin.py").write_text(plugin)
    result = op("build")
    assert result.exit_code == 1 and reason in result.stderr


@pytest.mark.parametrize(
    ("environment", "reason"),
    [
        ({"CXX": None}, "apt install g++"),
        ({"CXX": "/absent/g++"}, "/absent/g++ was not found"),
        ({"GF_CUDA": "ON"}, "nvcc was not found"),
        ({"CUDACXX": "/absent/nvcc"}, "/absent/nvcc was not found"),
        ({"GF_CUDA": "maybe"}, "AUTO, ON or OFF"),
        ({"CUDACXX": sys.executable, "CUDAARCHS": "sm_90"}, "CUDAARCHS is a list"),
    ],
)
def test_build_names_the_missing_tool(environment, reason, monkeypatch):
    op("new", "Mine")
    declared = CustomOp("Mine", {"x": "float32[n]"}, {"y": "float32[n]"})
    monkeypatch.setattr(command, "_declared_in", lambda folder: [declared])
    bare = {"PATH": "", "CXX": sys.executable, "CUDACXX": None, "GF_CUDA": None}
    result = op("build", "Mine", **bare | environment)
    assert result.exit_code == 1 and reason in result.stderr


@pytest.mark.slow
def test_build_tests_the_op_and_prints_commands_that_a_shell_can_take():
    op("new", "Mine")
    printed = build(Path("Mine").rename("my ops")).decode()
    assert "the CPU only" in printed and "test_kernels ... passed" in printed
    assert "serve DIR --plugin 'my ops/plugin.py' --op-library 'my ops/build/libops.so'" in printed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("correct", "faulty", "reason"),
    [
        ("compute(x[i])", "undeclared", r"cannot compile Mine/cpu.cc:[\s\S]*undeclared"),
        ("compute(x[i])", "x[i]", r"the tests of Mine failed[\s\S]*test_kernels \.\.\. FAILED"),
        ("allocate_outputs(call)", "abort()", "the tests of Mine crashed: Aborted"),
        ("static const gf::Registration<Mine> registration;", "", "needs a gf::Registration"),
    ],
    ids=["syntax", "answer", "crash", "unregistered"],
)
def test_build_fails_with_a_faulty_kernel(correct, faulty, reason):
    op("new", "Mine")
    with_fault(Path("Mine/cpu.cc"), correct, faulty, Path("Mine"))
    with pytest.raises(ToolError, match=reason):
        build("Mine")
