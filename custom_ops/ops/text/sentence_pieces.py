"""SentencePiece, from its own library, and a native op for tensorflow-text's "fast" variant of it.

The attribute `model` is a model's file, in base64.
"""

import base64
import itertools
from collections.abc import Callable
from typing import Any

from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.text.stored_models import parsed_once
from graphferry.custom_ops.ops.text.unigram import Piece, Unigram
from graphferry.custom_ops.python_kernel import Array
from graphferry.errors import GraphferryError
from graphferry.extras import import_extra


@parsed_once
def processor(model: str) -> Any:
    library = import_extra("sentencepiece", "text", "a SentencePiece model", since="0.2.3")
    loaded = library.SentencePieceProcessor()
    try:
        loaded.load_from_serialized_proto(base64.b64decode(model, validate=True))
        for number in range(loaded.vocab_size()):
            loaded.id_to_piece(number)  # which fails unless it is UTF-8
    except (RuntimeError, ValueError, OSError, IndexError) as error:
        raise GraphferryError(f"the SentencePiece model is damaged: {error!s:.200}") from None
    return loaded


@parsed_once
def _encoder(model: str) -> Callable[[bytes], list[Piece]]:
    from graphferry.protos import sentence_piece  # here, since every command imports this module

    loaded = processor(model)
    described = sentence_piece.Model.FromString(loaded.serialized_model_proto())
    if described.training.algorithm == sentence_piece.Training.UNIGRAM:
        return Unigram(loaded, described).encode

    def encode(text: bytes) -> list[Piece]:
        found = loaded.encode(text, return_type="offset_mapping", return_bytes=True)
        columns = zip(found["pieces"], found["ids"], found["offsets"], strict=True)
        return [(piece, number, start, end) for piece, number, (start, end) in columns]

    return encode


def encode_sentence_pieces(texts: Array, *, model: str) -> tuple[Any, ...]:
    rows = list(map(_encoder(model), texts))
    columns = ([piece[column] for row in rows for piece in row] for column in range(4))
    return *columns, list(map(len, rows))


def decode_sentence_pieces(pieces: Array, piece_counts: Array, *, model: str) -> list[bytes]:
    counts = piece_counts.tolist()
    if min(counts, default=0) < 0 or sum(counts) != len(pieces):
        raise GraphferryError("`piece_counts` must add up to the number of pieces, and none may be negative")
    loaded, left = processor(model), iter(pieces)
    return [_decoded(loaded, list(itertools.islice(left, count))) for count in counts]


def _decoded(loaded: Any, pieces: list[bytes]) -> Any:
    """tensorflow-text's release drops every bare space at the start, and later ones may drop only one."""
    spelled = itertools.dropwhile(lambda piece: not loaded.decode([piece], return_type=bytes), pieces)
    return loaded.decode(list(spelled), return_type=bytes)


ENCODE_SENTENCE_PIECES = CustomOp(
    name="EncodeSentencePieces",
    inputs={"texts": "string[count]"},
    outputs={
        "pieces": "string[total]",
        "ids": "int32[total]",
        "starts": "int64[total]",
        "ends": "int64[total]",
        "piece_counts": "int64[count]",
    },
    attributes={"model": ""},
    python=encode_sentence_pieces,
    prepare=_encoder,
)

DECODE_SENTENCE_PIECES = CustomOp(
    name="DecodeSentencePieces",
    inputs={"pieces": "string[total]", "piece_counts": "int64[count]"},
    outputs={"texts": "string[count]"},
    attributes={"model": ""},
    python=decode_sentence_pieces,
    prepare=processor,
)

SPLIT_UNIGRAMS = CustomOp(
    name="SplitUnigrams",
    inputs={
        "texts": "string[count]",
        "pieces": "int32[piece_units]",  # a trie, whose values are positions in `scores`
        "scores": "float32[vocabulary_size]",
        "rules": "int32[rule_units]",  # a trie, whose values are where a text starts in `replacements`
        "replacements": "uint8[replacement_bytes]",
    },
    outputs={"ids": "int32[total]", "piece_counts": "int64[count]"},
    attributes={
        "add_space": True,
        "merge_spaces": True,
        "escape_spaces": True,
        "unknown_id": -1,
        "unknown_score": 0.0,
    },
)
