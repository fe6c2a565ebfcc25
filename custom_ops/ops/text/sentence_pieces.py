"""SentencePiece, from its own library. The attribute `model` is a model's file, in base64."""

import base64
import itertools
from typing import Any

from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.text.stored_models import parsed_once
from graphferry.custom_ops.python_kernel import Array
from graphferry.errors import GraphferryError
from graphferry.extras import import_extra


@parsed_once
def processor(model: str) -> Any:
    library = import_extra("sentencepiece", "text", "a SentencePiece model", since="0.2.3")
    loaded = library.SentencePieceProcessor()
    try:
        loaded.load_from_serialized_proto(base64.b64decode(model, validate=True))
    except (RuntimeError, ValueError, OSError, IndexError) as error:
        raise GraphferryError(f"the SentencePiece model is damaged: {error!s:.200}") from None
    return loaded


def encode_sentence_pieces(texts: Array, *, model: str) -> tuple[Any, ...]:
    encode = processor(model).encode
    rows = [encode(text, return_type="offset_mapping", return_bytes=True) for text in texts]
    pieces, ids, spans = ([x for row in rows for x in row[key]] for key in ("pieces", "ids", "offsets"))
    starts, ends = ([span[side] for span in spans] for side in (0, 1))
    return pieces, ids, starts, ends, [len(row["ids"]) for row in rows]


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
    prepare=processor,
)

DECODE_SENTENCE_PIECES = CustomOp(
    name="DecodeSentencePieces",
    inputs={"pieces": "string[total]", "piece_counts": "int64[count]"},
    outputs={"texts": "string[count]"},
    attributes={"model": ""},
    python=decode_sentence_pieces,
    prepare=processor,
)
