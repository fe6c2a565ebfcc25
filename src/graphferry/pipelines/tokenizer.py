"""A Hugging Face tokenizer, as steps of a program."""

from __future__ import annotations

import numbers
import os
from pathlib import Path
from typing import Any, Literal

from graphferry import ir
from graphferry.custom_ops.ops.text import hugging_face
from graphferry.errors import GraphferryError
from graphferry.ir.variable import Variable
from graphferry.pipelines.small_files import read_small_text

MAX_FILE_BYTES = 1 << 26


class Tokenizer:
    """A Hugging Face `tokenizer.json`, or the folder that holds one. Programs that use it keep a copy."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        file = Path(path, "tokenizer.json") if Path(path).is_dir() else Path(path)
        self._text = read_small_text(file, MAX_FILE_BYTES)
        try:
            self._loaded = hugging_face.load(self._text)
        except GraphferryError as error:
            raise GraphferryError(f"cannot use {file}: {error}") from None

    def encode(
        self,
        text: Variable,
        pair: Variable | None = None,
        *,
        max_length: int | None = None,
        pad_to: int | Literal["longest"] | None = None,
        special_tokens: bool = True,
    ) -> dict[str, Variable]:
        """Turn strings [N] into `input_ids`, `attention_mask` and `token_type_ids`, each int64 [N, length].

        `max_length` cuts off longer texts, and `pad_to` is the length. Both are the file's by default. If it
        has none, texts stay whole and are padded to the longest. Only a fixed length lets a server batch.
        """
        limit, length = self._limit_and_length(max_length, pad_to)
        texts = _side_by_side([text] if pair is None else [text, pair])
        settings: dict[str, Any] = {
            "tokenizer": self._text,
            "max_length": limit,
            "special_tokens": special_tokens,
        }
        if length is None:
            results = ir.ops.tokenize(texts, **settings)
        else:
            results = ir.ops.tokenize_to_length(texts, length=length, **settings)
        return dict(zip(hugging_face.TOKENIZE.outputs, results, strict=True))

    def decode(self, ids: Variable, *, special_tokens: bool = False) -> Variable:
        """Turn integers [N, length] into strings [N]. Ids that the tokenizer lacks spell nothing."""
        wide = ir.ops.cast(ids, to="int64") if ids.dtype.kind in "iu" else ids
        return ir.ops.detokenize(wide, tokenizer=self._text, special_tokens=special_tokens)

    def _limit_and_length(self, max_length: int | None, pad_to: int | str | None) -> tuple[int, int | None]:
        """Return the ops' `max_length`, where 0 leaves it to the file, and their `length` if it is fixed."""
        limit = 0 if max_length is None else _token_count("max_length", max_length)
        _, padding, truncation = self._loaded
        if pad_to == "longest" or (pad_to is None and padding.length is None):
            return limit, None
        if pad_to is None:
            return limit, hugging_face.rounded_up(limit or padding.length, padding)
        length = _token_count("pad_to", pad_to)
        if limit > length:
            raise GraphferryError(f"texts of max_length={limit} would not fit in pad_to={length}")
        return limit or min(length, truncation.max_length if truncation else length), length


def _token_count(name: str, value: object) -> int:
    if not isinstance(value, numbers.Integral) or not 0 < int(value) <= hugging_face.MAX_TOKENS:
        raise GraphferryError(f"`{name}` must be a number of tokens, not {value!r:.40}")
    return int(value)


def _side_by_side(columns: list[Variable]) -> Variable:
    for column in columns:
        if not isinstance(column, Variable) or column.dtype != object or len(column.shape or ()) != 1:
            raise GraphferryError(f"`encode` takes variables of strings [N], not {column!r:.80}")
    return ir.ops.concat([ir.ops.unsqueeze(column, [1]) for column in columns], axis=1)
