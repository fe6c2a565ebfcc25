"""Damaged models of the frameworks, saved programs and archives."""

import functools
import shutil
import zlib
from pathlib import Path

import google_crc32c
from google.protobuf import text_format

import graphferry
from graphferry.exporter.tensorflow.reading import sorted_table
from graphferry.ir import storage
from graphferry.protos import paddle, program, tensorflow
from support import mutation, recordings

TESTS = Path(__file__).parents[2]


@functools.cache
def samples(pattern):
    files = sorted(TESTS.glob(pattern))
    return [
        r
        for folder in {f.parent for f in files}
        for r in recordings.all_recordings(folder)
        if r.file in files
    ]


def unpacked(random, folder, patterns, name):
    """Unpack a recorded model that has a file of this name, and return that file and the export's options."""
    while True:
        recording = random.choice([r for pattern in patterns for r in samples(pattern)])
        if any(Path(file).match(name) for file in recording.entries("file:")):
            options = recording.arguments(folder)
            return random.choice(sorted(folder.rglob(name))), options


def damaging(patterns, name, damage):
    def prepare(random, folder):
        file, options = unpacked(random, folder, patterns, name)
        change = damage if random.random() < 0.7 else mutation.in_bytes
        file.write_bytes(change(random, file.read_bytes()))
        return options

    return prepare


def as_message(kind):
    return lambda random, data: mutation.in_message(random, kind.FromString(data)).SerializePartialToString()


def as_text(random, data):
    graph = text_format.Parse(data, tensorflow.GraphDef(), allow_unknown_field=True)
    return text_format.MessageToString(mutation.in_message(random, graph)).encode()


def as_index(random, data):
    """Change one entry, and write the table again with true checksums."""

    def number(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)

    def block(entries):
        return (
            b"".join(b"\0" + number(len(k)) + number(len(v)) + k + v for k, v in entries)
            + bytes(4)
            + b"\1\0\0\0"
        )

    def sealed(content, compression=b"\0"):
        return (
            content
            + compression
            + sorted_table.masked(google_crc32c.value(content + compression)).to_bytes(4, "little")
        )

    table = sorted_table.read_table(data)
    key = random.choice(sorted(table))
    table[key] = as_message(tensorflow.BundleEntryProto if key else tensorflow.BundleHeaderProto)(
        random, table[key]
    )
    content, compression = block(table.items()), b"\0"
    if random.random() < 0.3:
        if random.random() < 0.5:  # Snappy, as one literal run
            content = number(len(content)) + b"\xf8" + (len(content) - 1).to_bytes(3, "little") + content
            compression = b"\1"
        content = mutation.in_bytes(random, content)
    index = block([(b"z", b"\0" + number(len(content)))])
    footer = (b"\0\0" + number(len(content) + 5) + number(len(index))).ljust(40, b"\0") + sorted_table.MAGIC
    return sealed(content, compression) + sealed(index) + footer


def saved_program(random, folder):
    data = (TESTS / "samples" / "program-1.gfp").read_bytes()
    end = storage.HEADER.size + storage.HEADER.unpack_from(data)[3]
    message = random.choice([as_message(program.Program), mutation.in_bytes])(
        random, data[storage.HEADER.size : end]
    )
    data = (
        storage.HEADER.pack(storage.MAGIC, storage.VERSION, zlib.crc32(message), len(message))
        + message
        + data[end:]
    )
    (folder / "model.gfp").write_bytes(data if random.random() < 0.8 else mutation.in_bytes(random, data))
    return {"source": folder / "model.gfp"}


def archive(random, folder):
    _, options = unpacked(random, folder / "model", LEGACY, "*.pdmodel")
    file = Path(
        shutil.make_archive(
            folder / "packed", random.choice(["zip", "tar", "gztar", "bztar", "xztar"]), folder / "model"
        )
    )
    file.write_bytes(mutation.in_bytes(random, file.read_bytes()))
    return options | {"source": file}


def either(*ways):
    return lambda random, folder: random.choice(ways)(random, folder)


LEGACY, PIR = (
    (f"paddle/recorded/c*-{form}.npz", f"paddle/recorded/*/*-{form}.npz") for form in ("legacy", "pir")
)
GRAPHS = ("tensorflow/recorded/control_flow.npz", "tensorflow/recorded/pruning.npz")
SAVED = ("tensorflow/recorded/variables.npz", "tensorflow/recorded/saved_models.npz")
DAMAGES = {
    "paddle-legacy": damaging(LEGACY, "*.pdmodel", as_message(paddle.ProgramDesc)),
    "paddle-pir": damaging(PIR, "*.json", mutation.in_json),
    "paddle-weights": either(
        damaging(LEGACY, "*.pdiparams", mutation.in_bytes),
        damaging(LEGACY[1:] + PIR[1:], "*.pdparams", mutation.in_bytes),
    ),
    "tensorflow-graph": either(
        damaging(GRAPHS, "model.pb", as_message(tensorflow.GraphDef)),
        damaging(GRAPHS, "model.pbtxt", as_text),
        damaging(GRAPHS + SAVED, "*.meta", as_message(tensorflow.MetaGraphDef)),
        damaging(SAVED, "saved_model.pb", as_message(tensorflow.SavedModel)),
    ),
    "tensorflow-checkpoint": either(
        *[damaging(SAVED, "*.index", as_index)] * 3,
        damaging(SAVED, "*.data-*", mutation.in_bytes),
        damaging(SAVED, "words.txt", mutation.in_bytes),
    ),
    "saved-program": saved_program,
    "archive": archive,
}


def read(damage, random, folder):
    """Read a damaged model with all its weights, and prune it."""
    options = damage(random, folder)
    model = graphferry.load(options["source"], signature=options.get("signature"))
    for variable in model.variables():
        if variable.weight is not None:
            variable.numpy()
    ends = options.get("outputs") or (None if model.outputs else list(model)[-1:])
    model.prune(ends, options.get("inputs"), options.get("bind"))


TARGETS = {name: functools.partial(read, damage) for name, damage in DAMAGES.items()}
