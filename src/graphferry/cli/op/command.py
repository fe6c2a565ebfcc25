"""The commands `graphferry op new` and `graphferry op build`."""

from __future__ import annotations

import shlex
import signal
import subprocess
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphferry.cli.help import Group
from graphferry.errors import GraphferryError
from graphferry.plugin_loading import load_plugins

if TYPE_CHECKING:
    from graphferry.custom_ops import CustomOp

_PLUGIN = "plugin.py"


@click.group(cls=Group, examples=["graphferry op new SoftClip", "graphferry op build SoftClip"])
def op() -> None:
    """Start, build and test an op of your own, for an operator that graphferry lacks."""


@op.command(short_help="Write a working op to start from.", examples=["graphferry op new SoftClip"])
@click.argument("name")
def new(name: str) -> None:
    """Write a working op into the new folder NAME: a declaration, CPU and CUDA kernels, a rule and a test.

    It multiplies by an attribute until you change it. No file is ever replaced.
    """
    from graphferry.cli.op.starter import write_starter

    for file in write_starter(name):
        click.echo(f"Wrote {file}")
    click.echo(f"It computes alpha * x. Make it compute your operator, and then: graphferry op build {name}")


@op.command(
    short_help="Compile an op's kernels, and run its tests.", examples=["graphferry op build SoftClip"]
)
@click.argument("folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
def build(folder: Path) -> None:
    """Compile the kernels in FOLDER, by default this one, into build/libops.so, and run its tests.

    It needs a C++17 compiler, and builds the CUDA kernels too if there is nvcc. It runs the folder's code.
    CXX and CUDACXX name the compilers, CXXFLAGS, CUDAFLAGS and LDFLAGS add flags, CUDAARCHS lists GPU
    architectures, and GF_CUDA=OFF leaves CUDA out.
    """
    from graphferry.cli.op.compiling import LIBRARY, build_library

    ops = _declared_in(folder)
    try:
        devices = build_library(folder, ops)
    except OSError as error:
        raise GraphferryError(f"cannot build {folder}: {error}") from None
    click.echo(f"Built {folder / LIBRARY} for {devices}.")
    _test(folder)
    flags = shlex.join(["--plugin", str(folder / _PLUGIN), "--op-library", str(folder / LIBRARY)])
    click.echo(f"Export and serve with it:\n  graphferry export MODEL -o DIR {flags}")
    click.echo(f"  graphferry serve DIR {flags}")


def _declared_in(folder: Path) -> list[CustomOp]:
    """Return the ops of the folder's plugin whose kernels are native."""
    from graphferry.custom_ops.catalog import OPS

    plugin = folder / _PLUGIN
    if not plugin.is_file():
        raise GraphferryError(f"{plugin} does not exist: name a folder that `graphferry op new` wrote")
    earlier = list(OPS.values())
    try:
        load_plugins([str(plugin)])
    except Exception as error:  # in the user's code
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(plugin)]
        lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
        raise GraphferryError(f"cannot load {plugin}:\n{''.join(lines).rstrip()}") from None
    ops = [each for each in OPS.values() if each not in earlier and not each.python]
    if not ops:
        raise GraphferryError(f"{plugin} registers no op with a native kernel, so there is nothing to build")
    return ops


def _test(folder: Path) -> None:
    # -P, or a file in the working folder could hide a module.
    command = [sys.executable, "-P", "-m", "graphferry.cli.op.testing", str(folder)]
    status = subprocess.run(command).returncode
    if status < 0:
        raise GraphferryError(f"the tests of {folder} crashed: {signal.strsignal(-status)}")
    if status:
        raise GraphferryError(f"the tests of {folder} failed")
