"""Inputs that have to be picture files: which they are, and a picture to feed them."""

from __future__ import annotations

import functools
import io

from graphferry.protos import onnx_outline as pb

_DECODERS = frozenset({"DecodePicture", "DecodeImage"})
# These pass on elements of their first input.
_MOVES = frozenset(
    "Flatten Gather Identity LimitPictures Reshape SequenceAt Slice Split SplitToSequence Squeeze "
    "Unsqueeze".split()
)


def picture_inputs(model: pb.Model) -> set[str]:
    """Return the inputs whose elements go to one of our decoders just as they are."""
    origins = {value.name: value.name for value in model.graph.input}
    decoded: set[str] = set()

    def follow(graph: pb.Graph) -> None:
        for node in graph.node:
            origin = origins.get(node.input[0]) if node.input else None
            if origin and node.domain == "graphferry" and node.op_type in _DECODERS:
                decoded.add(origin)
            elif origin and node.op_type in _MOVES:
                origins.update(dict.fromkeys(node.output, origin))
            for attribute in node.attribute:
                if node.op_type == "Loop":  # its inputs line up with its body's
                    pairs = zip(attribute.g.input, node.input, strict=False)
                    origins.update({inner.name: origins[outer] for inner, outer in pairs if outer in origins})
                if attribute.HasField("g"):
                    follow(attribute.g)

    follow(model.graph)
    return decoded


@functools.cache
def made_up_picture() -> bytes:
    """Return a JPEG of 640 x 480. It has a line of text, so that all stages of OCR have work."""
    from PIL import Image, ImageDraw

    picture = Image.new("RGB", (640, 480), "white")
    draw = ImageDraw.Draw(picture)
    draw.text((40, 40), "The quick brown fox", fill="black", font_size=40)
    draw.ellipse((200, 160, 440, 400), fill="orange")
    file = io.BytesIO()
    picture.save(file, "JPEG")
    return file.getvalue()
