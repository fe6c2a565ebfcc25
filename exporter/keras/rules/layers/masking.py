"""The layers that make masks."""

from graphferry.exporter.composites.tensor import indexing
from graphferry.exporter.keras.dialect import keras, keras_version
from graphferry.exporter.keras.masks import with_mask
from graphferry.exporter.keras.serialized import Config
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import DType, as_dtype, is_float

_SIZES = "input_dim output_dim input_length"


@keras.layer("Masking")
def masking(op: Emitter, x: Value, *, compute_dtype: DType, mask_value: float = 0.0) -> Value:
    dtype = compute_dtype if is_float(x.dtype) else x.dtype
    differs = ~op.Equal(op.cast(x, dtype), op.constant(mask_value, dtype))
    is_kept = op.ReduceMax(op.cast(differs, "int32"), [-1]) > 0
    return with_mask(op.Where(is_kept, x, 0), op.Squeeze(is_kept, [-1]))


@keras.layer("Embedding", weights="embeddings", autocast=False, ignores=f"{_SIZES} sparse")
def embedding(op: Emitter, ids: Value, *, embeddings: Value, mask_zero: bool = False) -> Value:
    rows = ids if ids.dtype == "int64" else op.cast(ids, "int32")
    if keras_version(op) < (3, 0):  # Only Keras 3 counts a negative id from the end.
        rows = indexing.from_the_front(op, rows)
    return with_mask(op.Gather(embeddings, rows), op.cast(ids, "bool") if mask_zero else None)


def _tables(config: Config) -> str:
    return "embeddings" if config.get("tie_weights", True) else "embeddings reverse_embeddings"


@keras.layer("ReversibleEmbedding", weights=_tables, autocast=False, ignores=f"{_SIZES} tie_weights")
def reversible_embedding(
    op: Emitter,
    x: Value,
    *,
    embeddings: Value,
    reverse_embeddings: Value | None,
    compute_dtype: DType,
    reverse: bool = False,
    mask_zero: bool = False,
    reverse_dtype: str | None = None,
    logit_soft_cap: float | None = None,
) -> Value:
    if not reverse:
        return embedding(op, x, embeddings=embeddings, mask_zero=mask_zero)
    kernel = op.Transpose(embeddings) if reverse_embeddings is None else reverse_embeddings
    dtype = as_dtype(reverse_dtype or compute_dtype)
    if dtype != compute_dtype and compute_dtype != kernel.dtype:
        raise Unsupported(
            f"has reverse_dtype={reverse_dtype!r}, and computes in {compute_dtype}",
            "Save it with dtype='float32', and use --precision fp16",
        )
    logits = op.cast(x, kernel.dtype) @ kernel
    return op.cast(
        logits if logit_soft_cap is None else op.Tanh(logits / logit_soft_cap) * logit_soft_cap, dtype
    )
