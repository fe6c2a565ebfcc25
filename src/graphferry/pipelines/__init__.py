"""Pipelines: programs that take encoded pictures or text, and give the answer."""

from graphferry.pipelines.building import each_row
from graphferry.pipelines.ppocr.pages import ocr
from graphferry.pipelines.tasks import from_config
from graphferry.pipelines.tokenizer import Tokenizer

__all__ = ["Tokenizer", "each_row", "from_config", "ocr"]
