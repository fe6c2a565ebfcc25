"""The messages of program.proto."""

from graphferry.protos import load_schema

globals().update(load_schema("program"))
