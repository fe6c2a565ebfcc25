"""Damaged config.pbtxt files, used as the server uses them, and compared with Triton's own schema."""

import functools
import json
import math
import re
from types import SimpleNamespace

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as triton

from graphferry import GraphferryError
from graphferry.server.core.calls import Value, job_on
from graphferry.server.core.datatypes import BY_NUMPY_NAME
from graphferry.server.core.scheduler import Policy
from graphferry.server.core.servable import SERVING_DEFAULT, Servable
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.protocols.open_inference import descriptions
from graphferry.server.protocols.open_inference.http_json import as_json
from graphferry.server.repository import presenting, version_policy
from graphferry.server.repository.config import ConfigReader
from graphferry.server.repository.layout import Place
from graphferry.server.repository.text_format import MAX_BYTES
from support import mutation
from support.fuzzing.models import TESTS

TEXTS = [
    (TESTS / "server" / "sample.pbtxt").read_text(),
    'default_model_filename: "net.onnx"\nversion_policy { specific { versions: [1, 3] } }',
    "backend: 'onnxruntime' version_policy < all {} >; input { name: 'x' data_type: 11 optional: true }",
    """max_batch_size: 4 input { name: "x" format: FORMAT_NHWC dims: [1, 2] reshape { shape: [2] } }
    output { name: "y" dims: [2, 1] reshape: { shape: [2] } label_filename: "labels.txt" }""",
    """input { name: "x" dims: [1, -1, 2] reshape { shape: [-1, 2] } } platform: "tensorflow_graphdef"
    output { name: "y" dims: [-1, 1, 2] reshape { shape: [-1, 2] } } max_batch_size: 0
    parameters { key: "TF_GRAPH_TAG" value: { string_value: "serve" } }
    instance_group { secondary_devices { kind: KIND_NVDLA device_id: 1 } }
    optimization { cuda { graph_spec { batch_size: 1 input { key: "x" value { dim: [2] } } } } }""",
    """backend: "paddle" sequence_batching {
    max_sequence_idle_microseconds: 5 oldest { preserve_ordering: true }
    control_input { name: "start" control { kind: CONTROL_SEQUENCE_START fp32_false_true: [0, 1] } }
    state { input_name: "x" output_name: "y" dims: 2 initial_state { dims: 2 data_file: "first" } } }""",
    """platform: "ensemble" input { name: "x" dims: 2 } ensemble_scheduling {
    step { model_name: "a" model_version: -1 input_map { key: "x" value: "x" } } }""",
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


def damaged(random, text, schema=triton.ModelConfig):
    if random.random() < 0.5:
        message = mutation.in_message(random, text_format.Parse(text, schema()))
        style = {name: random.random() < 0.5 for name in ("as_one_line", "as_utf8", "pointy_brackets")}
        return text_format.MessageToString(message, **style).encode()
    if random.random() < 0.3:
        return mutation.in_bytes(random, text.encode())
    return _in_text(random, text).encode(random.choice(["utf-8"] * 18 + ["utf-8-sig", "utf-16"]))


def read(random, folder):
    file = folder / "config.pbtxt"
    file.write_bytes(damaged(random, random.choice(TEXTS)))
    (folder / "labels.txt").write_bytes(mutation.in_bytes(random, b"cat\r\ndog\n"))
    place = Place(folder, (folder.resolve(),), watches_yaml=False)
    try:
        config = ConfigReader().of(place)
    except GraphferryError as error:
        assert len(str(error)) < _MAX_MESSAGE and str(error).isprintable(), "the message is no line for a log"
        raise

    theirs = text_format.Parse(file.read_text("utf-8-sig"), triton.ModelConfig())
    assert (config.max_batch_size or 0) == theirs.max_batch_size
    has_rows_of_sequences = theirs.HasField("sequence_batching") and theirs.max_batch_size > 0
    assert config.asks_for_batching == (theirs.HasField("dynamic_batching") or has_rows_of_sequences)
    ours = triton.ModelConfig.FromString(config.message.SerializeToString())
    assert str(ours) == str(theirs)  # as text, since a NaN equals nothing
    assert config.instances > 0 and all(config.ignored) and set(config.side_files) <= _inside(folder, config)

    _, count = version_policy.choose(config.message.version_policy, [1, 2, 3])
    assert count >= 0
    for source in place.versions(config.file_name).values():
        assert folder in (source.path, source.path.parent)
        source.fingerprint()
        with config.applied_to(source).on_disk() as told:
            json.dumps(told.export_options)
    signature = Signature({"x": X}, {"y": Y}, {})
    config.check(signature)
    _present(config, signature)


def _inside(folder, config):
    return {path for path in config.side_files if (folder / path).resolve().is_relative_to(folder.resolve())}


def _present(config, signature):
    """A call with the shape that is described reaches the model with all of its elements."""
    jobs = []
    policy = Policy(8, 1, False, True, 1, 1)
    model = SimpleNamespace(name="m", version="1", signature=signature, policy=policy, statistics=None)
    model.submit = jobs.append
    shown = presenting.presented(model, config.message, config.side_files)
    servable = Servable("m", "1", {SERVING_DEFAULT: shown}, config=config.message.SerializeToString())
    json.dumps(as_json(descriptions.config("m", servable, "")))

    shape = [
        size if size >= 0 else 2 for size in descriptions.metadata("m", servable, "", []).inputs[0].shape
    ]
    try:
        shown.submit(job_on(shown.signature, {"x": Value(X.datatype, shape, b"")}, (), print))
    except GraphferryError as error:
        raise AssertionError(f"the described shape is refused: {error}") from None
    assert math.prod(jobs[0].plan.inputs[0].shape) == math.prod(shape)


TARGETS = {"config-pbtxt": read}
