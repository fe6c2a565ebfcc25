"""The messages of inference.proto."""

from graphferry.protos import load_schema

globals().update(load_schema("inference"))
