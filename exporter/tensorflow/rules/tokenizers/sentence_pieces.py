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
from graphferry.exporter.composites.text.strings import flat
from graphferry.exporter.lowering import Const, Emitter, Unsupported, Value
from graphferry.exporter.tensorflow import tensors
from graphferry.exporter.tensorflow.dialect import tf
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
    try:
        return tensors.strings([processor.id_to_piece(i).encode() for i in range(processor.vocab_size())])
    except UnicodeError:
        raise Unsupported("has a model with a piece that is not UTF-8") from None


def _marker(number: int, flag: str) -> int:
    if number < 0:
        raise Unsupported(f"has {flag}=True, but its model has no such piece. TensorFlow refuses that too")
    return number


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
    columns = [pieces if out_type == STRING else ids, starts, ends]
    if add_bos or add_eos:
        first = _marker(processor.bos_id(), "add_bos") if add_bos else 0
        last = _marker(processor.eos_id(), "add_eos") if add_eos else 0
        markers = [processor.id_to_piece(i) if out_type == STRING else i for i in (first, last)]
        order, rows = _between_markers(op, rows, add_bos, add_eos)
        columns = [
            op.Gather(op.Concat(x, op.constant(added, x.dtype), axis=0), order)
            for x, added in zip(columns, (markers, [0, 0], [0, 0]), strict=True)
        ]
    tokens, starts, ends = map(rows.reversed, columns) if reverse else columns
    return tokens, op.cast(rows.offsets, splits_type), starts, ends


def _between_markers(op: Emitter, rows: Sequences, before: bool, after: bool) -> tuple[Value, Sequences]:
    """Return where each element of longer rows comes from: -2 for a first marker, and -1 for a last one."""
    longer = Sequences.of_lengths(op, rows.lengths + int(before) + int(after))
    positions = longer.positions - int(before)
    order = op.Where(
        positions < longer.for_each_row(rows.lengths), longer.for_each_row(rows.starts) + positions, -1
    )
    return op.Where(positions < 0, -2, order), longer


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
