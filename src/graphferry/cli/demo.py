"""`graphferry demo`."""

import click

from graphferry.cli.export import print_summary
from graphferry.cli.help import Command
from graphferry.errors import GraphferryError


@click.command(cls=Command, examples=["graphferry demo"])
def demo() -> None:
    """Train a small detector, export it, serve it and call it. Nothing is downloaded."""
    import graphferry
    from graphferry import demo
    from graphferry.scratch import scratch_folder
    from graphferry.server import Client, Server, Settings

    _stage("Build a detector of coloured rectangles")
    detector = demo.build()
    click.echo(f"{len(detector.program.operators())} operators, with dropout, a loss, Adam and NMS")

    _stage("Train it")
    for step, loss in enumerate(demo.train(detector)):
        if step % 100 == 0 or step == demo.STEPS - 1:
            click.echo(f"step {step:3}: loss {loss:.3f}")

    with scratch_folder() as folder:
        _stage("Prune and export it")
        print_summary(graphferry.export(detector.program, folder, outputs=detector.outputs))

        _stage("Serve it")
        with Server(Settings(folder, name="detector", grpc_port=0, http_port=0)) as server:
            click.echo(f"gRPC on {server.grpc_address}")

            _stage("Send it a new picture")
            with Client(server.grpc_address) as client:
                found = client.infer("detector", {"image": demo.paint(demo.EXAMPLE)[None]})["detections"]

    for rectangle in demo.EXAMPLE:
        click.echo(f"drawn: {demo.COLOURS[rectangle.colour]:5} at {list(rectangle.box)}")
    for colour, score, *box in found.tolist():
        click.echo(f"found: {demo.COLOURS[int(colour)]:5} at {[round(x) for x in box]}, score {score:.2f}")
    if not demo.matches(found, demo.EXAMPLE):
        raise GraphferryError("the detector did not find what was drawn")


def _stage(title: str) -> None:
    click.secho(f"\n{title}", bold=True)
