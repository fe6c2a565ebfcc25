"""The messages of onnx_outline.proto."""

from graphferry.protos import load_schema

globals().update(load_schema("onnx_outline"))
