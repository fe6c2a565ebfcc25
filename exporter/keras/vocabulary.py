"""Between tokens and their indices. The reader has made each vocabulary a weight."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.text.lookup import position_among
from graphferry.exporter.keras.dialect import keras_version
from graphferry.exporter.keras.encoding import encoded, hash_bucket
from graphferry.exporter.keras.serialized import Config
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import STRING, Array, DType, as_dtype

# What the reader has used, and what cannot change an answer.
VOCABULARY_SETTINGS = "encoding has_input_vocabulary sparse vocabulary vocabulary_size"


def idf_state(config: Config) -> str:
    return "idf_weights" if config.get("output_mode") in ("tf_idf", "tf-idf") else ""


@dataclass(frozen=True)
class Vocabulary:
    """The indices are the mask's, those of unknown tokens, and then those of `tokens`."""

    op: Emitter
    tokens: Array
    mode: str
    mask_token: Any
    unknown_count: int = 1
    padded_size: int | None = None
    idf_weights: Value | None = None
    hashes_integers: bool = False
    salt: int | Sequence[int] | None = None

    @property
    def first_unknown(self) -> int:
        return int(self.mask_token is not None and self.mode == "int")

    @property
    def first_token(self) -> int:
        return self.first_unknown + self.unknown_count

    @property
    def size(self) -> int:
        return self.padded_size or self.first_token + len(self.tokens)

    def indices_of(self, x: Value) -> Value:
        """In a mode in which the mask has no index, it gets one past the last."""
        op = self.op
        if (x.dtype == STRING) != (self.tokens.dtype == STRING):
            raise Unsupported(f"is given {'strings' if x.dtype == STRING else x.dtype}, unlike its tokens")
        x = x if x.dtype == STRING else op.cast(x, "int64")
        found = position_among(op, self.tokens, x) if len(self.tokens) else op.Expand(-1, op.Shape(x))
        indices = op.Where(found < 0, self._unknown(x), found + self.first_token)
        if self.mask_token is not None:
            is_mask = op.Equal(x, op.constant(self.mask_token, x.dtype))
            indices = op.Where(is_mask, 0 if self.mode == "int" else self.size, indices)
        if self.unknown_count:
            return indices
        return checked(
            op, indices, indices >= 0, "a token is not in the vocabulary, and num_oov_indices is 0"
        )

    def _unknown(self, x: Value) -> Value | int:
        if self.unknown_count <= 1:
            return self.first_unknown if self.unknown_count else -1
        if x.dtype == STRING or self.hashes_integers:
            return hash_bucket(self.op, x, self.unknown_count, self.salt) + self.first_unknown
        return self.op.Mod(x, self.unknown_count) + self.first_unknown

    def tokens_at(self, indices: Value, unknown: Any) -> Value:
        op, dtype = self.op, self.tokens.dtype
        special = np.array([self.mask_token] * self.first_unknown + [unknown] * self.unknown_count, dtype)
        table = np.concatenate([special, self.tokens, np.array([unknown], dtype)])
        indices = op.cast(indices, "int64")
        return op.Gather(op.constant(table), op.Where((indices >= 0) & (indices < len(table)), indices, -1))

    def encoded(self, indices: Value, dtype: DType) -> Value:
        """`dtype` is the layer's, which only Keras 2 heeds, from 2.8."""
        op, version = self.op, keras_version(self.op)
        if not (2, 8) <= version < (3, 0):
            is_whole = self.mode == "int" or (version >= (3, 0) and self.mode != "tf_idf")
            dtype = as_dtype("int64" if is_whole else "float32")
        y = encoded(op, indices, self.mode, self.size, dtype)
        if self.mode != "tf_idf":
            return y
        if self.idf_weights is None:
            raise Unsupported("has no idf_weights", "Adapt the layer, and save the model as .keras")
        padding = op.ints(0, self.size - op.size(self.idf_weights, 0))
        return y * op.cast(op.Pad(self.idf_weights, padding), dtype)
