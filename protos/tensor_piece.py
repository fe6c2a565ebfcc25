"""The messages of tensor_piece.proto."""

from graphferry.protos import load_schema

globals().update(load_schema("tensor_piece"))
