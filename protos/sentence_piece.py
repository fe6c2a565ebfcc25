"""The messages of sentence_piece.proto."""

from graphferry.protos import load_schema

globals().update(load_schema("sentence_piece"))
