"""Hugging Face's tokenizers, from their own library. The attribute `tokenizer` is a tokenizer.json's text."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.text.stored_models import parsed_once
from graphferry.custom_ops.python_kernel import Array
from graphferry.errors import GraphferryError
from graphferry.extras import import_extra

MAX_TOKENS = 1 << 26  # of one call, with its padding
MAX_ID = 1 << 24
_USUAL_PAD_TOKENS = ("[PAD]", "<pad>", "<|endoftext|>")


class Loaded(NamedTuple):
    compiled: Any
    padding: Any  # the file's, or else padding on the right with the likeliest token
    truncation: Any  # the file's, or None


def _library() -> Any:
    return import_extra("tokenizers", "text", "a tokenizer.json", since="1.0")


@contextlib.contextmanager
def _failing_as(problem: str) -> Iterator[None]:
    try:
        yield
    except (GraphferryError, KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # Rust's panic is no `Exception`.
        raise GraphferryError(f"{problem}: {error!s:.300}") from None


@parsed_once
def load(tokenizer: str) -> Loaded:
    library = _library()
    with _failing_as("the tokenizer is damaged, or is not in the format of tokenizer.json"):
        described = library.Tokenizer.from_str(tokenizer)
        _check_ids(json.loads(tokenizer))
        compiled = described.compile()
        if getattr(described.model, "dropout", None):
            raise GraphferryError('the tokenizer would split at random: set its "dropout" to null')
        pad_ids = (compiled.token_to_id(token) for token in _USUAL_PAD_TOKENS)
        padding = described.padding or library.Padding(pad_id=next((i for i in pad_ids if i is not None), 0))
        return Loaded(compiled, padding, described.truncation)


def _check_ids(document: Any) -> None:
    """The library makes a table as long as the greatest id, and aborts the process if that does not fit."""
    vocabulary = document["model"].get("vocab")
    ids = [*vocabulary.values()] if isinstance(vocabulary, dict) else []  # A list has no ids of its own.
    ids += [token["id"] for token in document.get("added_tokens") or ()]
    for number in ids:
        if not isinstance(number, int | float):
            raise GraphferryError(f"the tokenizer has the id {number!r:.40}, which is not a number")
    if max(ids, default=0) > MAX_ID:
        raise GraphferryError(f"the tokenizer has the id {max(ids):,}, and the limit is {MAX_ID:,}")


def tokenize(
    texts: Array, *, tokenizer: str, max_length: int, special_tokens: bool, length: int | None = None
) -> tuple[Array, Array, Array]:
    loaded = load(tokenizer)
    with _failing_as("the tokenizer cannot encode this"):
        rows = loaded.compiled.encode_batch(
            _inputs(texts),
            add_special_tokens=special_tokens,
            padding=None,
            truncation=_truncation(loaded.truncation, max_length),
        )
    longest = max(map(len, rows), default=0)
    if length is None:
        length = rounded_up(longest, loaded.padding)
    elif longest > length:
        raise GraphferryError(f"a text has {longest} tokens, and the tokenizer pads to {length}: truncate it")
    return _padded(rows, length, loaded.padding)


def rounded_up(length: int, padding: Any) -> int:
    return length + -length % int(padding.pad_to_multiple_of or 1)


def _inputs(texts: Array) -> list[Any]:
    if texts.shape[1] not in (1, 2):
        raise GraphferryError(f"a row of `texts` is one text or a pair, not {texts.shape[1]}")
    inputs: list[Any] = []
    for number, row in enumerate(texts):
        try:
            inputs.append(row[0].decode() if len(row) == 1 else (row[0].decode(), row[1].decode()))
        except UnicodeDecodeError as error:
            raise GraphferryError(f"text {number} is not UTF-8, at byte {error.start}") from None
    return inputs


def _truncation(own: Any, max_length: int) -> Any:
    if max_length <= 0:
        return own
    return _library().Truncation(max_length, *((own.strategy, own.direction) if own else ()))


def _padded(rows: list[Any], length: int, padding: Any) -> tuple[Array, Array, Array]:
    """The library would pad before we could check the size."""
    if not 0 <= len(rows) * length <= MAX_TOKENS:
        raise GraphferryError(f"{len(rows)} texts of {length} tokens are more than {MAX_TOKENS:,} in all")
    ids, mask, types = (
        np.full((len(rows), length), fill) for fill in (padding.pad_id, 0, padding.pad_type_id)
    )
    for number, row in enumerate(rows):
        start = length - len(row) if padding.direction == "left" else 0
        place = number, slice(start, start + len(row))
        ids[place], mask[place], types[place] = row.ids, 1, row.type_ids
    return ids, mask, types


def detokenize(ids: Array, *, tokenizer: str, special_tokens: bool) -> list[str]:
    compiled = load(tokenizer).compiled
    if (wrong := ids[(ids < 0) | (ids >= 1 << 32)]).size:
        raise GraphferryError(f"{wrong[0]} is not a token's id")
    with _failing_as("the tokenizer cannot decode this"):
        return [compiled.decode(row, skip_special_tokens=not special_tokens) for row in ids.tolist()]


def _prepare(*, tokenizer: str, **_: Any) -> None:
    load(tokenizer)


_ENCODING = ("input_ids", "attention_mask", "token_type_ids")

# It pads to the longest text, so a row's width depends on the other rows.
TOKENIZE = CustomOp(
    name="Tokenize",
    inputs={"texts": "string[count, parts]"},
    outputs=dict.fromkeys(_ENCODING, "int64[count, longest]"),
    attributes={"tokenizer": "", "max_length": 0, "special_tokens": True},
    python=tokenize,
    prepare=_prepare,
)

TOKENIZE_TO_LENGTH = CustomOp(
    name="TokenizeToLength",
    inputs={"texts": "string[count, parts]"},
    outputs=dict.fromkeys(_ENCODING, "int64[count, length]"),
    attributes={**TOKENIZE.attributes, "length": 128},
    python=tokenize,
    prepare=_prepare,
    row_axis="count",
)

DETOKENIZE = CustomOp(
    name="Detokenize",
    inputs={"ids": "int64[count, length]"},
    outputs={"texts": "string[count]"},
    attributes={"tokenizer": "", "special_tokens": False},
    python=detokenize,
    prepare=_prepare,
    row_axis="count",
)
