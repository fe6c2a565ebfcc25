"""The messages of tf_serving_flags.proto."""

from graphferry.protos import load_schema

globals().update(load_schema("tf_serving_flags"))
