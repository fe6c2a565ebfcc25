"""Paddle's files and operators, in the legacy (protobuf) and PIR (JSON) formats."""
