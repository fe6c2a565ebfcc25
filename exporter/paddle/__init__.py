"""Paddle's files and operators, in the legacy (protobuf) and PIR (JSON) formats."""

from graphferry.exporter.paddle.dialects import builtin, legacy, pir, pir_custom
from graphferry.exporter.paddle.reading.reader import read

DIALECTS = {dialect.name: dialect for dialect in (legacy, pir, pir_custom, builtin)}

__all__ = ["DIALECTS", "read"]
