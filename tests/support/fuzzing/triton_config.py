"""Damaged config.pbtxt files, used as the server uses them, and compared with Triton's own schema."""

import functools
import re

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as triton

from graphferry import GraphferryError
from graphferry.server.core.datatypes import BY_NUMPY_NAME
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.repository.config import ConfigReader
from graphferry.server.repository.layout import Place
from graphferry.server.repository.text_format import MAX_BYTES
from support import mutation
from support.fuzzing.models import TESTS

TEXTS = [
    (TESTS / "server" / "sample.pbtxt").read_text(),
    'default_model_filename: "net.onnx"\nversion_policy { specific { versions: [1, 3] } }',
    "backend: 'onnxruntime' version_policy < all {} >; input { name: 'x' data_type: 11 optional: true }",
]
VALUES = [*map(str, mutation.NUMBERS), "9" * 5000, "\u0663"]
VALUES += "0x10 010 1_0 -0 1.0 1e3 1f inf nan true t [] [1,] {} <> TYPE_INVALID TYPE_BF16 KIND_GPU".split()
VALUES += [f'"{text}"' for text in r". .. / a/b \0 a\0 \n \xff \777 \ud800 \U00110000 \N{x} \q \x".split()]
VALUES += ['""', "'a' \"b\"", f'"{"a" * 300}"']
SYNTAX = [*"{}<>[]:;,#\"'\\-\0\t\r\n\f\x1b\x85\u2028\ufeff", "[a.b]", "[a.b/c.d] {", "\\x1", "a {", "# a\n"]
X, Y = (TensorSpec(name, BY_NUMPY_NAME["float32"], (-1, 2)) for name in "xy")
_TOKEN = re.compile(r'"[^"\n]*"|[\w.-]+|\S')
_VALUE = re.compile(r'(?<=: )(?:"[^"\n]*"|[\w.-]+)|\d+')
_MAX_MESSAGE = 600


@functools.cache
def _field_names():
    kinds = [triton.ModelConfig.DESCRIPTOR]
    for kind in kinds:
        kinds += [field.message_type for field in kind.fields if field.message_type]
    return sorted({field.name for kind in kinds for field in kind.fields})


def _in_text(random, text):
    def replaced(pattern, change):
        found = random.choice(list(pattern.finditer(text)))
        return text[: found.start()] + change(found[0]) + text[found.end() :]

    def repeated(piece):
        """A parser's time may grow faster than its input."""
        return piece * (random.choice((300, 300, 300, 3000, 3000, 30_000, MAX_BYTES - 2000)) // len(piece))

    match random.randrange(40):
        case 0:
            return replaced(_TOKEN, lambda token: token[0] + repeated(random.choice(SYNTAX)) + token[1:])
        case 1:
            return replaced(re.compile(r".+\n?|\d+,|\{"), repeated)
        case number if number < 10:
            return replaced(_TOKEN, lambda token: random.choice(SYNTAX) + random.choice(["", token]))
        case number if number < 15:
            return replaced(_TOKEN, lambda _: random.choice(_field_names()))
    return replaced(_VALUE, lambda _: random.choice(VALUES))


def _damaged(random, text):
    if random.random() < 0.5:
        message = mutation.in_message(random, text_format.Parse(text, triton.ModelConfig()))
        style = {name: random.random() < 0.5 for name in ("as_one_line", "as_utf8", "pointy_brackets")}
        return text_format.MessageToString(message, **style).encode()
    if random.random() < 0.3:
        return mutation.in_bytes(random, text.encode())
    return _in_text(random, text).encode(random.choice(["utf-8"] * 18 + ["utf-8-sig", "utf-16"]))


def read(random, folder):
    file = folder / "config.pbtxt"
    file.write_bytes(_damaged(random, random.choice(TEXTS)))
    try:
        config = ConfigReader().read(file)
    except GraphferryError as error:
        assert len(str(error)) < _MAX_MESSAGE and str(error).isprintable(), "the message is no line for a log"
        raise

    theirs = text_format.Parse(file.read_text("utf-8-sig"), triton.ModelConfig())
    assert (config.max_batch_size or 0) == theirs.max_batch_size
    assert config.asks_for_batching == theirs.HasField("dynamic_batching")
    ours = triton.ModelConfig.FromString(config.message.SerializeToString())
    for name in ("version_policy", "input", "output", "instance_group", "default_model_filename"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert config.instances > 0 and all(config.ignored)

    _, count = config.choose([1, 2, 3])
    assert count >= 0
    for source in Place(folder, (folder,), watches_yaml=False).versions(config.file_name).values():
        assert folder in (source.path, source.path.parent)
        source.fingerprint()
    config.check(Signature({"x": X}, {"y": Y}, {}))


TARGETS = {"config-pbtxt": read}
