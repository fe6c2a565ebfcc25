"""The answers to :classify and :regress."""

from collections.abc import Iterator
from itertools import repeat

from graphferry.server.core.contents import Raw
from graphferry.server.core.datatypes import BY_NAME, Array
from graphferry.server.protocols.tf_serving.example_results import Classified, Regressed
from graphferry.server.protocols.tf_serving.rest.outputs import JsonAnswer, Numbers, Strings, array_of
from graphferry.server.transport.json_bodies.writer import Parts, copied

_FLOAT = BY_NAME["FP32"]


def classifications(result: Classified) -> JsonAnswer:
    labels = None if result.labels is None else copied(result.labels)
    scores = None if result.scores is None else _kept(result.scores)
    return JsonAnswer(
        len(labels or b"") + len(scores or b""), _results(_classes(result.shape, labels, scores))
    )


def regressions(result: Regressed) -> JsonAnswer:
    values = _kept(result.values)
    return JsonAnswer(len(values), _results(Numbers(values, _FLOAT).write(result.values.shape)))


def _kept(floats: Array) -> Raw:
    return copied(floats.ravel().view("u1").data)


def _results(parts: Parts) -> Parts:
    yield b'{"results":'
    yield from parts
    yield b"}"


def _classes(shape: tuple[int, ...], labels: Raw | None, scores: Raw | None) -> Parts:
    """Each example gets an array of [label, score]. What the model does not give is "" or 0.0."""
    count, width = shape
    label_writer = None if labels is None else Strings(labels, is_binary=False)
    score_texts: Iterator[bytes] = repeat(b"0.0") if scores is None else Numbers(scores, _FLOAT).texts()

    def pair() -> Parts:
        yield b"["
        yield from label_writer.write(()) if label_writer else [b'""']
        yield b",%b]" % next(score_texts)

    return array_of(array_of(pair() for _ in range(width)) for _ in range(count))
