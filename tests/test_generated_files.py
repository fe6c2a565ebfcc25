"""Files that `make generate` writes are current."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def tool(name):
    return runpy.run_path(str(ROOT / "tools" / f"{name}.py"))


def test_protobuf_descriptors_and_stubs(tmp_path):
    tool("generate_protos")["generate"](tmp_path)
    written = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert written == {
        f.name: f.read_bytes() for f in (ROOT / "protos").iterdir() if f.suffix in (".binpb", ".pyi")
    }


def test_op_stubs():
    assert tool("generate_op_stubs")["stubs"]() == (ROOT / "ir" / "ops.pyi").read_text()


def test_operator_list():
    assert tool("generate_operator_list")["page"]() == (ROOT / "docs" / "operators.md").read_text()


def test_api_page():
    assert tool("generate_api_page")["page"]() == (ROOT / "docs" / "api.md").read_text()
