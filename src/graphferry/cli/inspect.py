"""`graphferry inspect`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphferry.cli.export import check_option, model_options
from graphferry.cli.extensions import op_library_option, plugin_option
from graphferry.cli.help import Command
from graphferry.cli.terminal import print_ends, print_table, printable
from graphferry.plugin_loading import load_plugins

if TYPE_CHECKING:
    from graphferry.inspection.findings import Findings

_LONGEST_LIST = 8


@click.command(
    cls=Command,
    examples=[
        "graphferry inspect model.keras --html graph.html",
        "graphferry inspect checkpoint --outputs logits --json",
    ],
)
@click.argument("model", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the tables.")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also draw the graph, as one self-contained page.",
)
@model_options
@check_option
@plugin_option
@op_library_option
def inspect(model: Path, as_json: bool, html: Path | None, plugins: tuple[str, ...], **options: Any) -> None:
    """Show what MODEL holds, and what an export would prune, make custom or refuse."""
    from graphferry.inspection import page, summary
    from graphferry.inspection.findings import examine

    load_plugins(plugins)
    findings = examine(model, **options)
    if html:
        page.write(findings, html)
    if as_json:
        click.echo(json.dumps(summary.as_json(findings), indent=2))
    else:
        for show in (
            _show_signature,
            _show_weights,
            _show_types,
            _show_roles,
            _show_custom_ops,
            _show_verdict,
        ):
            show(findings)
    if html:
        click.echo(f"Wrote {html}", err=True)


def _show_signature(findings: Findings) -> None:
    click.secho(printable(str(findings.file)), bold=True)
    if findings.tags:
        _line(f"graphs, for --tag: {_marked(findings.tags, findings.tag)}")
    if findings.signatures:
        _line(f"signatures: {_marked(findings.signatures, findings.signature)}")
    optional = [variable.name for variable in findings.source.variables() if "default" in variable.meta]
    click.echo()
    print_ends(
        findings.inputs, optional, {"output": findings.outputs, "likely output": findings.likely_outputs}
    )


def _show_weights(findings: Findings) -> None:
    from graphferry.inspection.weights import Total, byte_count, readable

    weights, kept = findings.weights, findings.kept_weights
    totals = {"weights": Total.of(weights.values())}
    if kept is not None and len(kept) < len(weights):
        totals["weights after pruning"] = Total.of(kept.values())
    click.echo()
    rows = ((kind, f"{t.tensors:,}", f"{t.elements:,}", readable(t.bytes)) for kind, t in totals.items())
    print_table(("", "tensors", "elements", "size"), rows)
    if weights:
        click.echo()
        largest = list(weights.items())[:_LONGEST_LIST]
        print_table(("weight", "type", "size"), ((name, t, readable(byte_count(t))) for name, t in largest))
    if len(weights) > _LONGEST_LIST:
        _line(f"and {len(weights) - _LONGEST_LIST:,} more, none larger, which --json lists")


def _show_types(findings: Findings) -> None:
    headings = ("type", "operators", "pruned") if findings.report else ("type", "operators")
    click.echo()
    print_table(headings, (count[: len(headings)] for count in findings.operator_types))


def _show_roles(findings: Findings) -> None:
    click.echo()
    report = findings.report
    if report is None:
        print_table(("role", "operators"), findings.roles.items())
        return
    rows = ((role, count, report.removed.get(role, 0)) for role, count in findings.roles.items())
    print_table(("role", "operators", "pruned"), rows)
    if report.removed_inputs or report.removed_weights or report.notes:
        _heading("Pruning")
    for kind, names in (("inputs", report.removed_inputs), ("weights", report.removed_weights)):
        if names:
            _line(f"removes these {kind}: {_abridged(names)}")
    for note in report.notes[:_LONGEST_LIST]:
        _line(f"note: {note}")
    if len(report.notes) > _LONGEST_LIST:
        _line(f"and {len(report.notes) - _LONGEST_LIST} more notes, which --json lists")


def _show_custom_ops(findings: Findings) -> None:
    uses = Counter((use.name, use.operator.full_type, use.has_standard_body) for use in findings.custom_ops)
    if uses:
        click.echo()
        rows = ((name, source, n, "yes" if body else "no") for (name, source, body), n in uses.items())
        print_table(("custom op", "made from", "operators", "runs on a stock runtime"), rows)


def _show_verdict(findings: Findings) -> None:
    from graphferry.exporter.lowering.problems import by_way_out

    if findings.obstacle is None:
        _heading("Every operator that pruning keeps can be exported.")
        return
    obstacle, *advice = findings.obstacle.split("\n")
    _heading(f"It cannot be exported as it is: {obstacle}")
    for line in advice:
        _line(line)
    for way_out, problems in by_way_out(findings.unsupported).items():
        click.echo()
        for problem in problems:
            _line(problem.cause)
            _line(f"  at {_abridged([operator.label for operator in problem.operators])}")
        for line in way_out.split("\n") if way_out else ():
            _line(f"  {line.strip()}")
    if findings.cuts:
        click.echo()
    for cut in findings.cuts:
        _line(cut)


def _marked(names: Sequence[str], chosen: str | None) -> str:
    return "; ".join(f"{name} (shown)" if name == chosen else name for name in names)


def _abridged(names: Sequence[str]) -> str:
    rest = len(names) - _LONGEST_LIST
    return ", ".join(names[:_LONGEST_LIST]) + (f" and {rest} more" if rest > 0 else "")


def _heading(text: str) -> None:
    click.secho(f"\n{printable(text)}", bold=True)


def _line(text: str) -> None:
    click.echo(f" {printable(text)}")
