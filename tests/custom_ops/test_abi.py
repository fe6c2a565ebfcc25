"""Our declaration of onnxruntime's C ABI, against the real header under $ORT_INCLUDE_DIR."""

import os
from pathlib import Path

import pytest

from support.native_build import cxx, need, with_fault
from support.native_host import INCLUDE, ToolError


def check_declaration(folder):
    include = need(os.environ.get("ORT_INCLUDE_DIR"), "ORT_INCLUDE_DIR")
    header = next(Path(include).rglob("onnxruntime_c_api.h"), None)
    assert header, f"there is no onnxruntime_c_api.h under {include}"
    check = Path(__file__).with_name("abi_check.cc")
    cxx(
        "-std=c++17",
        "-fsyntax-only",
        "-Wno-ignored-attributes",
        f"-I{folder}",
        "-isystem",
        header.parent,
        check,
    )


def test_declaration_matches_the_real_header():
    check_declaration(INCLUDE)


@pytest.mark.parametrize(
    ("correct", "faulty", "complaint"),
    [
        ("GetDimensions, 62", "GetDimensions, 63", "GetDimensions: wrong slot"),
        ("const char*, float*)", "const char*, double*)", "KernelInfoGetAttribute_float: wrong type"),
        ("uint32_t version;", "uint32_t version; void* extra;", "GetName: wrong offset"),
        ("kInt32 = 6", "kInt32 = 5", "wrong element type"),
    ],
)
def test_check_catches_a_planted_mistake(correct, faulty, complaint, tmp_path):
    with_fault(INCLUDE / "graphferry" / "ort_abi.h", correct, faulty, tmp_path / "graphferry")
    with pytest.raises(ToolError, match=f"static assertion failed: {complaint}"):
        check_declaration(tmp_path)
