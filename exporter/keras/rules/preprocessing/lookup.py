"""StringLookup and IntegerLookup."""

from collections.abc import Sequence
from typing import Any

from graphferry.exporter.keras.dialect import keras
from graphferry.exporter.keras.encoding import mode_named, stored
from graphferry.exporter.keras.vocabulary import VOCABULARY_SETTINGS, Vocabulary, idf_state
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import DType


@keras.layer(
    "IntegerLookup StringLookup",
    state=idf_state,
    autocast=False,
    ignores=f"{VOCABULARY_SETTINGS} vocabulary_dtype",
)
def lookup(
    op: Emitter,
    x: Value,
    *,
    tokens: Value,
    idf_weights: Value | None,
    dtype: DType,
    mask_token: Any = None,
    oov_token: Any = None,
    num_oov_indices: int = 1,
    output_mode: str = "int",
    invert: bool = False,
    max_tokens: int | None = None,
    pad_to_max_tokens: bool = False,
    oov_method: str = "floormod",
    salt: int | Sequence[int] | None = None,
) -> Value:
    if oov_method not in ("floormod", "farmhash"):
        raise Unsupported(f"has oov_method={oov_method!r:.60}")
    vocabulary = Vocabulary(
        op,
        stored(op, tokens),
        mode_named(output_mode),
        mask_token,
        unknown_count=num_oov_indices,
        padded_size=max_tokens if pad_to_max_tokens else None,
        idf_weights=idf_weights,
        hashes_integers=oov_method == "farmhash",
        salt=salt,
    )
    if invert:
        return vocabulary.tokens_at(x, oov_token)
    return vocabulary.encoded(vocabulary.indices_of(x), dtype)
