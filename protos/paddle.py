"""The messages of paddle.proto."""

from graphferry.protos import load_schema

globals().update(load_schema("paddle"))
