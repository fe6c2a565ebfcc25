"""`graphferry serve`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click

from graphferry.cli.extensions import op_library_option, plugin_option
from graphferry.cli.help import Command
from graphferry.runtime.options import Device
from graphferry.scratch import scratch_folder
from graphferry.server.settings import Settings

_PORT = click.IntRange(0, 65535)
_COUNT = click.IntRange(min=1)
_SECONDS = click.FloatRange(min=0)
_FILE = click.Path(dir_okay=False, path_type=Path)
_option = partial(click.option, show_default=True, show_envvar=True)

HEADINGS = {
    "Models": "--demo --pipeline --name --poll-seconds --model-config --model-control --plugin --op-library "
    "--cache-dir --cache-bytes",
    "Running": "--device --threads --tuning --workers --in-process --memory-bytes --gpu-memory-bytes "
    "--run-seconds",
    "Network": "--host --grpc-port --http-port --fast-path --max-connection-seconds --drain-seconds",
    "Security": "--tls-cert --tls-key --tls-client-ca --token-file",
    "Limits": "--max-request-bytes --max-queued-calls --max-queued-bytes --max-sequences --max-state-bytes",
    "Logs and traces": "--log-format --otlp-endpoint",
}


def _setting(flag: str, kind: Any, text: str) -> Callable[[Any], Any]:
    """Return an option for the field of `Settings` that has its name."""
    default = getattr(Settings, flag.removeprefix("--").replace("-", "_"))
    return _option(flag, type=kind, default=default, help=text)


@click.command(
    cls=Command,
    examples=["graphferry serve models", "graphferry serve model.onnx --name mine --grpc-port 9000"],
    headings=HEADINGS,
    context_settings={"auto_envvar_prefix": "GRAPHFERRY"},
)
@click.argument("path", required=False, envvar="GRAPHFERRY_PATH", type=click.Path())
@_option("--demo", is_flag=True, help="Serve the demo's detector, in place of PATH.")
@_option(
    "--pipeline", is_flag=True, help="Put the steps of its own YAML file around each model that has one."
)
@_setting("--name", str, "The name of a single model. By default, its file's or folder's.")
@_setting("--poll-seconds", _SECONDS, "How often to look for new versions. 0 never does.")
@_option("--model-config", is_flag=True, help="PATH is TensorFlow Serving's models.config.")
@_option("--model-control", is_flag=True, help="Let callers load and unload models.")
@plugin_option
@op_library_option
@_setting(
    "--cache-dir",
    click.Path(file_okay=False, path_type=Path),
    "Where to keep exports and tuned models, so that a restart or another replica does not make them again.",
)
@_setting("--cache-bytes", _COUNT, "The size of that cache. The entries that were used longest ago go first.")
@_setting("--device", click.Choice(get_args(Device)), "Where models run.")
@_setting("--threads", click.IntRange(1, 1024), "For each run. By default, the cores follow the load.")
@_option(
    "--tuning/--no-tuning",
    default=Settings.tuning,
    help="Whether a model on a CPU gets graphferry's own kernels, where they agree and are faster.",
)
@_setting("--workers", click.IntRange(1, 1024), "How many processes the models are spread over.")
@_option("--in-process", is_flag=True, help="Run the models in this process, which a crash then ends.")
@_setting(
    "--memory-bytes", _COUNT, "For all processes together. By default, the cgroup's limit or the machine's."
)
@_setting("--gpu-memory-bytes", _COUNT, "For the models on each card together. By default, 80% of the card.")
@_setting("--run-seconds", _SECONDS, "When to end a run. 0 never does.")
@_setting("--host", str, "The address to listen on.")
@_setting("--grpc-port", _PORT, "0 picks a free port.")
@_setting("--http-port", _PORT, "For inference, health checks and metrics. 0 picks a free port.")
@_option(
    "--fast-path/--no-fast-path",
    default=Settings.fast_path,
    help="Whether inference may use grpcio's private interface, which costs less CPU.",
)
@_setting("--tls-cert", _FILE, "The server's certificate chain, in PEM. Turns TLS on for both ports.")
@_setting("--tls-key", _FILE, "Its private key, in PEM.")
@_setting("--tls-client-ca", _FILE, "Admit only clients whose certificate one of these authorities signed.")
@_setting("--token-file", _FILE, "Admit only calls that carry this file's text as a bearer token.")
@_setting("--max-request-bytes", _COUNT, "The size of one request.")
@_setting("--max-queued-calls", _COUNT, "For each model. More are refused.")
@_setting("--max-queued-bytes", _COUNT, "For each model. More are refused.")
@_setting("--max-sequences", _COUNT, "For each model that keeps state. More are refused.")
@_setting("--max-state-bytes", _COUNT, "For the sequences of each such model. More are refused.")
@_setting("--max-connection-seconds", _SECONDS, "When to ask a gRPC client to reconnect. 0 never does.")
@_setting("--drain-seconds", _SECONDS, "How long accepted calls have to finish, after SIGTERM.")
@_setting("--otlp-endpoint", str, "The URL of an OTLP/HTTP collector to send traces to.")
@_option("--log-format", type=click.Choice(["text", "json"]), default="text", help="One line for each event.")
def serve(path: str | None, demo: bool, pipeline: bool, log_format: str, **settings: Any) -> None:
    """Serve models over gRPC and HTTP, with the Open Inference Protocol.

    PATH is an exported folder, an .onnx file, a model as its framework saved it, or a repository laid
    out as NAME/VERSION/model.onnx. It may also be a folder in object storage: s3://, gs:// or az://.
    """
    if demo == (path is not None):
        raise click.UsageError("Give either PATH or --demo.")

    from graphferry.server.telemetry.logs import log_to_stderr

    log_to_stderr(log_format)
    run_server(path, pipeline, **settings)


def run_server(path: Path | str | None, pipeline: bool, **settings: Any) -> None:
    """Serve `path`, or else the demo, until a signal comes."""
    from graphferry.server.process import (
        allow_more_descriptors,
        keep_freed_memory,
        share_one_heap,
        take_longer_turns,
    )
    from graphferry.server.signals import until_signalled

    keep_freed_memory()
    share_one_heap()
    take_longer_turns()
    allow_more_descriptors()
    with until_signalled(settings["drain_seconds"]) as wait, ExitStack() as stack:
        from graphferry.server import Server
        from graphferry.server.repository.exporting import SelfContained

        if path is None:
            path = stack.enter_context(scratch_folder()) / "demo"
            _export_demo(path)
        whole = Settings(path, **settings)
        convert = SelfContained(_export, whole.op_libraries, whole.tf_serving.tags)
        build_pipeline = SelfContained(_export_pipeline, whole.op_libraries) if pipeline else None
        with Server(whole, convert=convert, build_pipeline=build_pipeline):
            wait()


def _export(
    op_libraries: Sequence[Path], tags: str | None, source: Path, out_dir: Path, **options: Any
) -> None:
    """`options` are those that a model's own configuration asks for."""
    import graphferry
    from graphferry.exporter.formats.finding import find

    if tags and not find(source).model.has_signatures:  # and so no tags either
        tags = None
    options = {"tag": tags, "all_signatures": True, **options}
    graphferry.export(source, out_dir, op_libraries=op_libraries, **options)


def _export_pipeline(op_libraries: Sequence[Path], source: Path, out_dir: Path) -> bool:
    import graphferry
    from graphferry import pipelines
    from graphferry.exporter.formats.finding import find
    from graphferry.pipelines.parts import config_in

    found = find(source)  # which keeps an archive unpacked
    if config_in(found.model.main_file.parent) is None:
        return False
    graphferry.export(pipelines.from_config(source), out_dir, op_libraries=op_libraries)
    return True


def _export_demo(out_dir: Path) -> None:
    from graphferry.demo import export_detector

    export_detector(out_dir)
