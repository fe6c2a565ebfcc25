"""The command, which has the flags of both servers."""

from importlib.metadata import version
from typing import Any

import click
from click.core import ParameterSource

from graphferry.cli.help import Command
from graphferry.cli.serve import HEADINGS, run_server, serve
from graphferry.cli.tf_serving import flags

_THEIRS = flags.options()
_OURS = [each for each in serve.params if each.name not in ("path", "demo", "name", "model_config")]
_DEFAULTS = {"grpc_port": 8500, "http_port": 8501, "poll_seconds": 1}


@click.command(
    cls=Command,
    examples=["graphferry tf-serving --model_name=mine --model_base_path=/models/mine"],
    headings=flags.HEADINGS | HEADINGS,
    params=[*_THEIRS, *_OURS],
    context_settings={**serve.context_settings, "default_map": _DEFAULTS},
)
@click.pass_context
def tf_serving(context: click.Context, /, pipeline: bool, log_format: str, **values: Any) -> None:
    """Serve in place of tensorflow_model_server, with its flags.

    With no flag that names a model, it serves $MODEL_BASE_PATH/$MODEL_NAME, by default /models/model. The
    flags with hyphens are those of `graphferry serve`. It listens on loopback unless --host says otherwise.
    """
    theirs = {each.name: value for each in _THEIRS if (value := values.pop(each.name)) not in (None, "")}
    if theirs.get("version"):
        click.echo(f"graphferry {version('graphferry')}")
        return

    from graphferry.cli.tf_serving.translation import Translation
    from graphferry.server.telemetry.logs import log_to_stderr

    log_to_stderr(log_format)
    sources = {name: context.get_parameter_source(name) for name in values}
    typed = {name for name, source in sources.items() if source is ParameterSource.COMMANDLINE}
    inherited = {name for name, source in sources.items() if source is ParameterSource.ENVIRONMENT}
    run_server(pipeline=pipeline, **Translation(theirs, values, typed, inherited).settings())
