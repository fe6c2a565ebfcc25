"""Users' ops that were written against the released headers still compile. released_op/ stands for them."""

import shutil
import sys
from pathlib import Path

import pytest

from support.native_build import EMULATOR_FLAGS, as_one_file, cxx, with_fault
from support.native_host import INCLUDE, ToolError, execute

RELEASED = Path(__file__).with_name("released_op")


def compile_ops(folder, *first_includes):
    """`first_includes` are searched before the released declarations and our headers."""
    unit = as_one_file([RELEASED / "cpu.cc", RELEASED / "cuda.cu"], folder / "ops.cc")
    includes = [f"-I{include}" for include in (*first_includes, RELEASED)]
    cxx(*EMULATOR_FLAGS, "-fsyntax-only", *includes, unit)


def test_with_the_declarations_that_the_release_wrote(tmp_path):
    compile_ops(tmp_path)


def test_with_declarations_that_are_written_again(tmp_path):
    execute(
        sys.executable, "-m", "graphferry.custom_ops", tmp_path / "declarations.h", RELEASED / "plugin.py"
    )
    compile_ops(tmp_path, tmp_path)


def test_a_renamed_function_is_caught(tmp_path):
    headers = shutil.copytree(INCLUDE / "graphferry", tmp_path / "graphferry")
    with_fault(headers / "cuda.h", "T fetch(", "T download(", headers)
    with pytest.raises(ToolError, match=r"fetch.* is not a member of"):
        compile_ops(tmp_path, tmp_path)
