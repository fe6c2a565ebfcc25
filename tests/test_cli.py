"""The commands, from a model's files to a gRPC answer."""

import os
import re
import shlex
import subprocess
import sys

import click
import numpy as np
import pytest
import tritonclient.grpc as triton
from click.testing import CliRunner
from tritonclient.utils import np_to_triton_dtype

from graphferry import demo
from graphferry.cli import main
from support.paddle_files import LegacyModel
from support.programs import run
from support.recordings import recording
from support.serving import serve


def command(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def python(code, **env):
    environment = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"} | env
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True
    ).stdout


def infer(address, model, feeds):
    inputs = [
        triton.InferInput(name, a.shape, np_to_triton_dtype(a.dtype)).set_data_from_numpy(a)
        for name, a in feeds.items()
    ]
    with triton.InferenceServerClient(address) as client:
        result = client.infer(model, inputs)
    return [result.as_numpy(output.name) for output in result.get_response().outputs]


def test_export_leaves_sympy_unimported_until_something_needs_it(tmp_path):
    (tmp_path / "sizes.py").write_text(
        "import sys, onnx_ir\n"
        "assert 'sympy' not in sys.modules\n"
        "print('size', (onnx_ir.SymbolicDim('max(n, 4)') + 1).evaluate({'n': 6}))"
    )
    command = ["export", tmp_path / "none", "-o", tmp_path, "--plugin", tmp_path / "sizes.py"]
    result = subprocess.run([sys.executable, "-m", "graphferry", *command], capture_output=True, text=True)
    assert result.stdout == "size 7\n", result.stderr


def test_help_imports_nothing_heavy():
    code = "import sys, graphferry.cli as c; c.main(['-h'], standalone_mode=False); print(*sys.modules)"
    words = set(python(code).split())
    assert {"demo", "export", "serve"} <= words
    assert not {"onnx", "onnx_ir", "onnxruntime", "grpc", "numpy"} & words


def every_command(group=main, path=()):
    yield path, group
    for name, inner in getattr(group, "commands", {}).items():
        yield from every_command(inner, (*path, name))


COMMANDS = dict(every_command())


def help_of(*path):
    return CliRunner().invoke(main, [*path, "--help"], terminal_width=78).output


def flags_by_heading(*path):
    sections = re.findall(r"^(\S.*):\n((?:  .*\n)+)", help_of(*path), re.MULTILINE)
    flags = {title: re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE) for title, text in sections}
    return {title: listed for title, listed in flags.items() if listed}


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_help_has_a_whole_summary_and_an_example_and_so_has_the_list_of_commands(path):
    own = COMMANDS[path]
    summary = own.short_help or re.match(r".*?\.(?=\s|$)", " ".join(own.help.split()))[0]
    assert summary.endswith(".") and not summary.endswith("...")
    assert own.examples and all(f"  {example}\n" in help_of(*path) for example in own.examples)
    if path:
        assert f"{path[-1]} {summary} {own.examples[0]}" in " ".join(help_of(*path[:-1]).split())


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_a_commands_examples_are_its_own_and_it_takes_them(path):
    for example in COMMANDS[path].examples:
        program, *words = shlex.split(example)
        assert (program, *words[: len(path)]) == ("graphferry", *path)
        found = main
        while isinstance(found, click.Group):
            found = found.commands[words.pop(0)]
        # The parser alone, since the files that an example names are not here.
        _, left_over, _ = found.make_parser(click.Context(found)).parse_args(words)
        assert not left_over


@pytest.mark.parametrize("name", ["serve", "tf-serving"])
def test_each_flag_of_a_server_is_under_one_heading(name):
    sections = flags_by_heading(name)
    assert sections.pop("Other options") == ["--help"]
    assert "--tls-key" in sections["Security"] and "--grpc-port" in sections["Network"]
    declared = [each.opts[0] for each in main.commands[name].params if isinstance(each, click.Option)]
    assert sorted(flag for flags in sections.values() for flag in flags) == sorted(declared)


def test_telemetry_is_off_unless_the_user_chose():
    code = "import graphferry, os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert (python(code), python(code, ORT_DISABLE_TELEMETRY="0")) == ("1\n", "0\n")


def test_version_describes_the_library():
    assert "custom-op library: CPU" in command("--version").output


def test_export_takes_its_flags_and_prints_names_as_text(tmp_path):
    model = (
        LegacyModel()
        .data("[red]x")
        .data("k", (3,))
        .op("elementwise_add", {"X": "[red]x", "Y": "k"}, {"Out": "y"})
    )
    flags = [
        "--inputs",
        "[red]x",
        "--outputs",
        "y",
        "--bind",
        "k=1,2,3",
        "--shape",
        "[red]x=1,-1",
        "--portable",
    ]
    result = command("export", model.save(tmp_path), "-o", tmp_path / "my out", *flags)
    assert result.exit_code == 0
    assert "[red]x  float32[1, 3]" in result.output
    assert f"graphferry serve '{tmp_path}/my out'" in result.output
    assert run(tmp_path / "my out", {"[red]x": np.ones((1, 3))})[0].tolist() == [[2, 3, 4]]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ([], 1, "does not exist"),
        (["--plugin", "no_such_module"], 1, "cannot import the plugin"),
        (["--shape", "x=1,two"], 2, "whole numbers"),
        (["--bind", "x"], 2, "NAME=VALUE"),
    ],
)
def test_exit_status(flags, status, message, tmp_path):
    result = command("export", tmp_path / "missing", "-o", tmp_path, *flags)
    assert result.exit_code == status
    assert message in result.stderr


def test_a_plugin_adds_a_rule(tmp_path):
    LegacyModel().data("x").op("times", {"X": "x"}, {"Out": "y"}, factor=3.0).fetch("y").save(tmp_path)
    (tmp_path / "rules.py").write_text(
        "from graphferry.plugin import Emitter, Value, legacy\n"
        "@legacy.rule('times', 'X -> Out')\n"
        "def times(op: Emitter, x: Value, *, factor: float):\n"
        "    return x * factor\n"
    )
    export = [sys.executable, "-m", "graphferry", "export", ".", "-o", "out", "--plugin", "rules.py"]
    subprocess.run(export, cwd=tmp_path, check=True, capture_output=True)
    assert run(tmp_path / "out", {"x": np.ones((1, 3))})[0].tolist() == [[3, 3, 3]]


def test_a_plugins_rule_can_branch_and_loop(tmp_path):
    LegacyModel().data("x").op("grow", {"X": "x"}, {"Out": "y"}).fetch("y").save(tmp_path)
    (tmp_path / "rules.py").write_text(
        "from graphferry.plugin import Emitter, Value, branch, legacy, loop, repeat\n"
        "@legacy.rule('grow', 'X -> Out')\n"
        "def grow(op: Emitter, x: Value):\n"
        "    small = lambda t: op.ReduceSum(t, keepdims=0) < 20\n"
        "    (x,) = branch(op, op.ReduceSum(x, keepdims=0) < 0, lambda: [-x], lambda: [x])\n"
        "    (x,) = loop(op, small(x), [x], lambda state: [small(state[0] * 2), state[0] * 2])\n"
        "    return repeat(op, op.Size(x), [x], lambda i, t: [t + 1])[0]\n"
    )
    export = [sys.executable, "-m", "graphferry", "export", ".", "-o", "out", "--plugin", "rules.py"]
    subprocess.run(export, cwd=tmp_path, check=True, capture_output=True)
    assert run(tmp_path / "out", {"x": -np.ones((1, 3))})[0].tolist() == [[11, 11, 11]]


def test_paddle_models_are_served_as_they_are(tmp_path):
    recordings = {dialect: recording("convolution", dialect, "conv2d-1") for dialect in ("legacy", "pir")}
    for name, recorded in recordings.items():
        recorded.unpack(tmp_path / name / "1")
    with serve(tmp_path) as server:
        for name, recorded in recordings.items():
            recorded.check(lambda feeds, name=name: infer(server.grpc_address, name, feeds))


def test_demo():
    result = command("demo")
    assert result.exit_code == 0
    assert [line.split()[1] for line in result.output.splitlines() if line.startswith("found")] == list(
        demo.COLOURS
    )


def test_the_served_demo_model_finds_rectangles_that_it_has_not_seen():
    random = np.random.default_rng(99)
    scenes = [demo.random_scene(random) for _ in range(50)]
    with serve("--demo") as server:
        found, counts = infer(
            server.grpc_address, "demo", {"image": np.stack([demo.paint(s, random) for s in scenes])}
        )
    assert sum(map(demo.matches, np.split(found, counts.cumsum()[:-1]), scenes)) >= 42
