"""Pipelines: programs that take encoded pictures, and give the answer."""

from graphferry.pipelines.ppocr.pages import ocr
from graphferry.pipelines.tasks import from_config

__all__ = ["from_config", "ocr"]
