"""The messages of tf_serving.proto."""

from graphferry.protos import load_schema

globals().update(load_schema("tf_serving"))
