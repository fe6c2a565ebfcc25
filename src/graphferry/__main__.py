"""`python -m graphferry` is the `graphferry` command."""

from graphferry.cli import main

main(prog_name="graphferry")
