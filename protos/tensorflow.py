"""The messages of tensorflow.proto."""

from graphferry.protos import load_schema

globals().update(load_schema("tensorflow"))
