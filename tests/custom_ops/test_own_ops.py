"""An op that a user registers: when it can be used, and what is said if its library is missing."""

import numpy as np
import pytest
from click.testing import CliRunner

import graphferry
from graphferry import GraphferryError, ir
from graphferry.cli import main
from graphferry.custom_ops import CustomOp, register
from graphferry.custom_ops.catalog import OPS
from graphferry.ir import ops
from graphferry.server import Server, Settings


@pytest.fixture
def twice():
    yield lambda **more: register(
        CustomOp("Twice", {"x": "float32[n]"}, {"y": "float32[n]"}, domain="com.example", **more)
    )
    OPS.pop("Twice", None)


def test_an_op_is_in_ir_ops_however_late_it_is_registered(twice):
    with ir.Program() as program:
        x = ir.data("x", (2,))
        session = graphferry.Session(program)
        session.run({"x": [1, 2]}, [-x])
        assert not hasattr(ops, "twice") and "twice" not in dir(ops)

        twice(body=lambda op, x: x * 2)
        from graphferry.ir.ops import twice as imported

        assert imported is ops.twice and "twice" in dir(ops) and "twice" in ops.__all__
        assert session.run({"x": [1, 2]}, [imported(x)])[0].tolist() == [2, 4]
    assert ops.twice(np.float32([3])).tolist() == [6]


@pytest.fixture
def program(twice):
    twice()
    with ir.Program() as program:
        ops.twice(ir.data("x", (2,)), name="y")
    return program


@pytest.fixture
def exported(program, tmp_path):
    return graphferry.export(program, tmp_path / "model", outputs=["y"], check=False).path


@pytest.mark.parametrize("command", ["export", "verify"])
def test_commands_name_the_flag(command, exported, tmp_path):
    result = CliRunner().invoke(main, [command, str(exported), "-o", str(tmp_path / "out")])
    assert result.exit_code == 1 and "--op-library" in result.stderr


def test_the_server_names_the_flag(exported):
    with (
        pytest.raises(GraphferryError, match="--op-library"),
        Server(Settings(exported, grpc_port=0, http_port=0, in_process=True)),
    ):
        pass


def test_a_session_names_the_flag_and_its_own_argument(program, exported, tmp_path):
    both = r"--op-library.*op_libraries="
    for source in (program, exported):
        with pytest.raises(GraphferryError, match=rf"no kernel for the op com\.example\.Twice.*{both}"):
            graphferry.Session(source).run({"x": [1, 2]}, ["y"])
    for library in (tmp_path / "absent.so", exported):
        with pytest.raises(GraphferryError, match=rf"cannot load a library.*{library.name}.*{both}"):
            graphferry.Session(exported, op_libraries=[library])
