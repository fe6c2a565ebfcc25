"""`graphferry serve`."""

import logging
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click

from graphferry.cli.extensions import load_plugins, op_library_option, plugin_option
from graphferry.server.settings import Device, Settings

_PORT = click.IntRange(0, 65535)
_option = partial(click.option, show_default=True, show_envvar=True)


@click.command(context_settings={"auto_envvar_prefix": "GRAPHFERRY"})
@click.argument("path", required=False, envvar="GRAPHFERRY_PATH", type=click.Path(path_type=Path))
@_option("--demo", is_flag=True, help="Serve the demo's detector, in place of PATH.")
@_option("--name", help="The name of a single model. By default, its file's or folder's.")
@_option("--host", default=Settings.host, help="The address to listen on.")
@_option("--grpc-port", type=_PORT, default=Settings.grpc_port, help="0 picks a free port.")
@_option(
    "--http-port", type=_PORT, default=Settings.http_port, help="For health checks. 0 picks a free port."
)
@_option(
    "--threads", type=click.IntRange(1, 1024), help="For each model. By default, one for each usable core."
)
@_option("--device", type=click.Choice(get_args(Device)), default=Settings.device, help="Where models run.")
@_option(
    "--fast-path/--no-fast-path",
    default=Settings.fast_path,
    help="Whether inference may use grpcio's private interface, which costs less CPU.",
)
@plugin_option
@op_library_option
def serve(path: Path | None, demo: bool, name: str | None, plugins: Sequence[str], **settings: Any) -> None:
    """Serve models over gRPC, with the Open Inference Protocol.

    PATH is an exported folder, an .onnx file, a model as its framework saved it, or a repository laid
    out as NAME/VERSION/model.onnx.
    """
    if demo == (path is not None):
        raise click.UsageError("Give either PATH or --demo.")

    from graphferry.server.process import keep_freed_memory, take_longer_turns, until_signalled

    _log_to_stderr()
    keep_freed_memory()
    take_longer_turns()
    with until_signalled() as wait, ExitStack() as stack:
        from graphferry.server import Server

        load_plugins(plugins)
        if path is None:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="graphferry-")), "demo")
            _export_demo(path)
        with Server(
            Settings(path, name=name, **settings), convert=partial(_export, settings["op_libraries"])
        ):
            wait()


def _log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("graphferry").setLevel(logging.INFO)


def _export(op_libraries: Sequence[Path], source: Path, out_dir: Path) -> None:
    import graphferry

    graphferry.export(source, out_dir, op_libraries=op_libraries)


def _export_demo(out_dir: Path) -> None:
    from graphferry.demo import export_detector

    export_detector(out_dir)
