"""How commands show their help: whole summaries, examples, and flags under headings."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import click


class Command(click.Command):
    """`headings` maps each heading to the flags that go under it, with spaces between them."""

    def __init__(
        self, *args: Any, examples: Sequence[str], headings: Mapping[str, str] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.examples = examples
        self.headings = headings or {}

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_help_text(ctx, formatter)
        with formatter.section("Example" if len(self.examples) == 1 else "Examples"):
            for example in self.examples:
                _write_unbroken(formatter, example)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {each.opts[0]: each.get_help_record(ctx) for each in self.get_params(ctx)}
        sections = {
            heading: [records.pop(flag, None) for flag in flags.split()]
            for heading, flags in self.headings.items()
        }
        sections["Other options" if sections else "Options"] = list(records.values())
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl([row for row in rows if row])


class Group(Command, click.Group):
    command_class = Command

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_options(ctx, formatter)
        self.format_commands(ctx, formatter)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """click's own list cuts each summary off at the end of the line."""
        width = max(map(len, self.commands))
        with formatter.section("Commands"):
            for name, command in sorted(self.commands.items()):
                assert isinstance(command, Command)
                formatter.write_dl([(name.ljust(width), command.get_short_help_str(limit=sys.maxsize))])
                _write_unbroken(formatter, f"{'':{width}}    {command.examples[0]}")


def _write_unbroken(formatter: click.HelpFormatter, line: str) -> None:
    """Unlike `write_text`, this leaves a command on one line, to be copied."""
    formatter.write(f"{'':{formatter.current_indent}}{line}\n")
