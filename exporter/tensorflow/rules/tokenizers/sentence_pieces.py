"""SentencePiece. The reader has put each model's bytes in place of its handle."""

from __future__ import annotations

import base64
from typing import Any

from graphferry.custom_ops.ops.text import sentence_pieces
from graphferry.errors import GraphferryError
from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.indexing import from_the_front
from graphferry.exporter.composites.tensor.ragged import rows_by_splits
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.composites.text.lookup import position_among
from graphferry.exporter.composites.text.strings import flat, joined
from graphferry.exporter.lowering import Const, Emitter, Unsupported, Value
from graphferry.exporter.tensorflow import tensors
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.text import compiled_models
from graphferry.ir.types import STRING, Array, DType


def _loaded(op: Emitter, model: Value) -> tuple[str, Any]:
    """Return the model as our ops take it, and as the library has loaded it."""
    data = op.known(model)
    if data is None:
        raise Unsupported("needs a SentencePiece model that is stored in the graph")
    attribute = base64.b64encode(data.tobytes()).decode()
    try:
        return attribute, sentence_pieces.processor(attribute)
    except GraphferryError as error:
        raise Unsupported("cannot load its model", str(error)) from None


def _pieces(processor: Any) -> Array:
    return tensors.strings([processor.id_to_piece(i).encode() for i in range(processor.vocab_size())])


def _marker(processor: Any, number: int, flag: str, dtype: DType) -> int | str:
    if number < 0:
        raise Unsupported(f"has {flag}=True, but its model has no such piece. TensorFlow refuses that too")
    return str(processor.id_to_piece(number)) if dtype == STRING else number


@tf.rule("SentencepieceTokenizeOp SentencepieceTokenizeWithOffsetsOp", splits_type="Tsplits", ignores="alpha")
def tokenize(
    op: Emitter,
    model: Value,
    texts: Value,
    nbest_size: Value,
    alpha: Value,
    add_bos: Const[bool],
    add_eos: Const[bool],
    reverse: Const[bool],
    *,
    out_type: DType,
    splits_type: DType,
    return_nbest: bool,
) -> tuple[Value, ...]:
    is_best = (nbest_size >= 0) & (nbest_size <= 1)
    if return_nbest or (is_best.constant is not None and not is_best.constant.all()):
        raise Unsupported(
            "samples among segmentations, or returns several",
            "Save the model with nbest_size=0 and return_nbest=False",
        )
    attribute, processor = _loaded(op, model)
    pieces, ids, starts, ends, counts = op.custom("EncodeSentencePieces", flat(op, texts), model=attribute)
    rows = Sequences.of_lengths(op, checked(op, counts, is_best, "nbest_size must be 0 or 1: no sampling"))
    first = [_marker(processor, processor.bos_id(), "add_bos", out_type)] if add_bos else []
    last = [_marker(processor, processor.eos_id(), "add_eos", out_type)] if add_eos else []
    tokens, marked = _arranged(op, pieces if out_type == STRING else ids, rows, first, last, reverse)
    starts, ends = (_arranged(op, x, rows, [0] * add_bos, [0] * add_eos, reverse)[0] for x in (starts, ends))
    return tokens, op.cast(marked.offsets, splits_type), starts, ends


def _arranged(
    op: Emitter, x: Value, rows: Sequences, first: list[Any], last: list[Any], reverse: bool
) -> tuple[Value, Sequences]:
    """Put each row between `first` and `last`, which hold a marker or nothing, and perhaps reverse it all."""
    if first or last:
        longer = Sequences.of_lengths(op, rows.lengths + len(first + last))
        positions = longer.positions - len(first)
        inside = op.Where(positions < 0, -len(first + last), longer.for_each_row(rows.starts) + positions)
        order = op.Where(positions < longer.for_each_row(rows.lengths), inside, -1)
        x, rows = op.Gather(op.Concat(x, op.constant(first + last, x.dtype), axis=0), order), longer
    return rows.reversed(x) if reverse else x, rows


@tf.rule("SentencepieceDetokenizeOp", ignores="add_bos add_eos")
def detokenize(
    op: Emitter,
    model: Value,
    tokens: Value,
    splits: Value,
    add_bos: Value,
    add_eos: Value,
    reverse: Const[bool],
) -> Value:
    """The markers that TensorFlow adds here spell nothing."""
    attribute, processor = _loaded(op, model)
    rows, pieces = rows_by_splits(op, splits), flat(op, tokens)
    if tokens.dtype != STRING:
        pieces = op.Gather(op.constant(_pieces(processor)), from_the_front(op, pieces))
    pieces = rows.reversed(pieces) if reverse else pieces
    return op.custom("DecodeSentencePieces", pieces, rows.lengths, model=attribute)[0]


@tf.rule("SentencepieceVocabSizeOp")
def vocabulary_size(op: Emitter, model: Value) -> Value:
    return op.constant(_loaded(op, model)[1].vocab_size(), "int32")


@tf.rule("SentencepieceIdToStringOp")
def id_to_string(op: Emitter, model: Value, ids: Value) -> Value:
    return op.Gather(op.constant(_pieces(_loaded(op, model)[1])), from_the_front(op, ids))


@tf.rule("SentencepieceStringToIdOp")
def string_to_id(op: Emitter, model: Value, pieces: Value) -> Value:
    _, processor = _loaded(op, model)
    ids = position_among(op, _pieces(processor), pieces)
    return op.cast(op.Where(ids < 0, processor.unk_id(), ids), "int32")


@tf.rule("TFText>FastSentencepieceTokenize", ignores="nbest_size alpha")
def fast_tokenize(
    op: Emitter,
    compiled: Value,
    texts: Value,
    nbest_size: Value,
    alpha: Value,
    add_bos: Const[bool],
    add_eos: Const[bool],
    reverse: Const[bool],
) -> tuple[Value, Value]:
    """TensorFlow's kernel never samples."""
    with compiled_models.opened(op, compiled) as fields:
        model = compiled_models.unigram_model(fields)
    ids, counts = op.custom(
        "SplitUnigrams", flat(op, texts), *map(op.constant, model.tables), **model.settings
    )
    ids = op.Where(op.Equal(ids, model.settings["unknown_id"]), ids, ids + model.first_id)
    first, last = [model.start_id] * add_bos, [model.end_id] * add_eos
    ids, rows = _arranged(op, ids, Sequences.of_lengths(op, counts), first, last, reverse)
    return ids, op.cast(rows.offsets, "int32")


@tf.rule("TFText>FastSentencepieceDetokenize")
def fast_detokenize(op: Emitter, compiled: Value, ids: Value, splits: Value) -> Value:
    with compiled_models.opened(op, compiled) as fields:
        inside, at_start, first_id = compiled_models.unigram_spellings(fields)
    rows, positions = rows_by_splits(op, splits), from_the_front(op, flat(op, ids) - first_id)
    first, later = (op.Gather(op.constant(tensors.strings(table)), positions) for table in (at_start, inside))
    return joined(op, op.Where(op.Equal(rows.positions, 0), first, later), rows, "", rows.longest)
