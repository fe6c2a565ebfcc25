"""`graphferry bench`."""

import dataclasses
import json
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphferry.cli.help import Command
from graphferry.errors import GraphferryError
from graphferry.extras import missing_extra

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from graphferry.bench.load import Level
    from graphferry.samples.file import Array

_MAX_CONCURRENCY = 4096
_WARM_UP_SHARE = 0.2
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_option = partial(click.option, show_default=True, show_envvar=True)


def _numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of whole numbers, such as 1,8,32") from None


def _levels(context: click.Context, option: click.Parameter, text: str) -> list[int]:
    if not all(1 <= level <= _MAX_CONCURRENCY for level in _numbers(text)):
        raise click.BadParameter(f"each is from 1 to {_MAX_CONCURRENCY}")
    return _numbers(text)


def _shapes(context: click.Context, option: click.Parameter, texts: list[str]) -> dict[str, list[int]]:
    return {name: _numbers(sizes) for name, _, sizes in (text.rpartition("=") for text in texts)}


def _picture(context: click.Context, option: click.Parameter, file: Path | None) -> Path | None:
    if file and file.suffix.lower() not in (".svg", ".png", ".pdf"):
        raise click.BadParameter("its name must end in .svg, .png or .pdf")
    if file and not find_spec("matplotlib"):
        raise missing_extra("--plot", "the library matplotlib", "plot")
    return file


# A prefix of its own, so that a server's key is never taken for a client's.
@click.command(
    cls=Command,
    examples=["graphferry bench mine --concurrency 1,8 --shape x=1,3,224,224"],
    context_settings={"auto_envvar_prefix": "GRAPHFERRY_BENCH"},
)
@click.argument("model", envvar="GRAPHFERRY_BENCH_MODEL")
@_option("--address", default="127.0.0.1:8001", help="The server's gRPC port.")
@_option("--model-version", default="", help="By default, the newest.")
@_option("--concurrency", default="1,2,4,8,16,32", callback=_levels, help="Calls in flight, level by level.")
@_option("--seconds", type=click.FloatRange(0, 86400, min_open=True), default=2.0, help="For each level.")
@_option("--shape", multiple=True, callback=_shapes, metavar="NAME=1,3,224,224", help="Of a made-up input.")
@_option("--inputs", type=_FILE, help="An .npz file of inputs by name, in place of made-up ones.")
@_option("--file", type=_FILE, help="A picture or other file, to send as the made-up BYTES input.")
@_option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_picture,
    help="Draw latency against throughput in this file.",
)
@_option(
    "--json",
    "as_json",
    is_flag=True,
    envvar="GRAPHFERRY_BENCH_JSON",
    help="Print JSON in place of the table.",
)
@_option("--token-file", type=_FILE, help="Holds the bearer token.")
@_option("--tls", is_flag=True, help="Use TLS. Each of the flags below implies it.")
@_option("--tls-ca", type=_FILE, help="The authorities to trust, in place of the public ones.")
@_option("--tls-cert", type=_FILE, help="The client's certificate.")
@_option("--tls-key", type=_FILE, help="Its private key.")
def bench(
    model: str,
    address: str,
    model_version: str,
    concurrency: list[int],
    seconds: float,
    shape: dict[str, list[int]],
    inputs: Path | None,
    file: Path | None,
    plot: Path | None,
    as_json: bool,
    token_file: Path | None,
    tls: bool,
    **tls_files: Path | None,
) -> None:
    """Measure the throughput and latency of MODEL on any Open Inference Protocol server."""
    from graphferry.bench.inputs import make_up_inputs, with_file
    from graphferry.bench.load import measure
    from graphferry.samples.file import read_inputs
    from graphferry.samples.pictures import made_up_picture
    from graphferry.server.protocols.open_inference.client import bearer, make_request, open_channel
    from graphferry.server.transport.security import read_token

    if inputs and shape:
        raise click.UsageError("Give either --inputs or --shape.")
    if inputs and file:
        raise click.UsageError("Give either --inputs or --file.")
    metadata = bearer(read_token(token_file) if token_file else None)
    with open_channel(address, tls, **tls_files) as channel:
        feeds = (
            read_inputs(inputs) if inputs else make_up_inputs(channel, metadata, model, model_version, shape)
        )

        def runner(sent: "Mapping[str, Array]") -> "Callable[[int, float], Level]":
            request = make_request(model, model_version, sent).SerializeToString()
            return partial(measure, channel, [request], metadata=metadata)

        run = runner(with_file(feeds, file.read_bytes()) if file else feeds)
        failure = run(1, 0).first_failure
        # The protocol cannot say that an input has to be a picture.
        if failure and not (inputs or file) and any(x.dtype == object for x in feeds.values()):
            run = runner(with_file(feeds, made_up_picture()))
            if run(1, 0).first_failure is None:
                click.echo("Sending a made-up picture of 640 x 480. To send your own:  --file PATH", err=True)
                failure = None
        if failure:
            raise GraphferryError(failure)
        levels = []
        for level in concurrency:
            run(level, seconds * _WARM_UP_SHARE)
            levels.append(run(level, seconds))

    if as_json:
        click.echo(json.dumps([dataclasses.asdict(level) for level in levels], indent=2))
    else:
        _print_table(levels)
    if plot:
        from graphferry.bench.plot import plot as draw

        draw(levels, f"{model} at {address}", plot)
    if failure := next(filter(None, (level.first_failure for level in levels)), None):
        raise GraphferryError(f"some calls failed, the first with {failure}")


def _print_table(levels: "list[Level]") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    headers = ("concurrency", "calls/s", "p50 ms", "p90 ms", "p99 ms", "failed")
    table = Table(*(Column(header, justify="right") for header in headers), box=box.SIMPLE_HEAD)
    for level in levels:
        latencies = ("-" if ms is None else f"{ms:.2f}" for ms in (level.p50_ms, level.p90_ms, level.p99_ms))
        table.add_row(
            str(level.concurrency),
            f"{level.calls_per_second:,.1f}",
            *latencies,
            str(sum(level.failures.values())),
        )
    Console().print(table)
