"""Damaged samples.npz files: their arrays, their .npy headers and their zip records. They are replayed."""

import functools
import io
import re
import warnings
import zipfile
from dataclasses import replace

import numpy as np

from graphferry import GraphferryError
from graphferry.runtime.options import Options
from graphferry.server import samples
from graphferry.server.repository.outline import read_outline
from graphferry.server.repository.retrying import may_pass
from graphferry.server.workers.model import Model
from graphferry.server.workers.recipe import Recipe
from graphferry.server.workers.warmup import warm_up
from support import mutation
from support.onnx_models import parsed

GRAPH = """g (float[N, 2] x, string[N] s, bool[N] b) => (float[N, 2] y, string[N] t, bool[N] c) {
    y = Neg(x)  t = Identity(s)  c = Not(b)
}"""
X, S, B = np.float32([[1, np.nan], [np.inf, 0]]), np.array(["é", "ab"]), np.array([True, False])
RUN = {"in/x": X, "in/s": S, "in/b": B, "out/y": -X, "out/t": S, "out/c": ~B}
ARRAYS = {"format": 1, "rtol": 1e-3, "atol": 0} | {f"{n}/{key}": x for n in (0, 1) for key, x in RUN.items()}

KEYS = [*ARRAYS, "2/out/y", "3/out/y", "00/out/y", "0/in/", "0/out/y.npy", "0/out/" + "y" * 60_000, "a\n"]
DTYPES = "? i1 u8 >i4 f2 >f4 f8 g c8 U1 >U2 S2 V4 M8[s] m8[s] O i4,f4".split()
HEADER_DTYPES = [*map(repr, [*DTYPES, "U0", "S0", "V0", "U500000000", "(2,)f4", "T", ""]), "[]", "None"]
HEADER_SHAPES = [f"({n},)" for n in (*mutation.NUMBERS, 2**27, 2**64)] + [
    f"(0, {n})" for n in mutation.NUMBERS
]
HEADER_SHAPES += ["()", "2", "(True,)", "(2L,)", "(-1, -2)", "(2.0,)", str((1,) * 65), "(" * 999]
COMPRESSIONS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED] * 15 + [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
_MAX_MESSAGE = 2000


@functools.cache
def _model():
    data = parsed(GRAPH).SerializeToString()
    traits, options = read_outline(data).traits, Options(device="cpu", threads=1)
    return Model(Recipe("fuzzed", "1", data, len(data), traits, None, options, None, 0))


def _npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asarray(array), version)
    return file.getvalue()


@functools.cache
def _members():
    return [(f"{key}.npy", _npy(array)) for key, array in ARRAYS.items()]


def _other_array(random, array):
    array = np.asarray(array)
    match random.randrange(4):
        case 0:
            array = np.resize(array, random.choices((0, 1, 2, 2), k=random.randrange(4)))
        case 1:
            array = np.ones(array.shape, random.choice(DTYPES))
        case 2:
            array = np.array(array.astype(array.dtype.newbyteorder()), order=random.choice("CF"))
        case 3:
            array = np.frombuffer(random.randbytes(array.nbytes), array.dtype).reshape(array.shape)
    return _npy(array, random.choice([None, (2, 0), (3, 0)]))


def _other_header(random, array):
    array = np.asarray(array)
    fields = {"descr": repr(array.dtype.str), "fortran_order": "False", "shape": str(array.shape)}
    choices = {"descr": HEADER_DTYPES, "fortran_order": ["True", "1"], "shape": HEADER_SHAPES, "more": ["1"]}
    for name in random.choices(list(choices), (5, 1, 5, 0.2), k=random.choice((1, 2, 3))):
        fields[name] = random.choice(choices[name])
    header = ("{" + ", ".join(f"'{name}': {value}" for name, value in fields.items()) + "}\n").encode()
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + array.tobytes()


def _change_a_member(random, members):
    at = random.randrange(len(members))
    name, data = members[at]
    array = ARRAYS.get(name.removesuffix(".npy"), X)
    match random.randrange(9):
        case 0:
            del members[at]
        case 1:
            members.insert(at, (random.choice(KEYS) + random.choice([".npy", ".npy", ""]), data))
        case 2:
            members[at] = name, mutation.in_bytes(random, data)
        case 3 | 4 | 5:
            members[at] = name, _other_header(random, array)
        case _:
            members[at] = name, _other_array(random, array)


def _zipped(members, compression):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive, warnings.catch_warnings(action="ignore"):  # of equal names
        for name, data in members:
            archive.writestr(zipfile.ZipInfo(name), data, compression, compresslevel=1)
    return file.getvalue()


def _in_a_record(random, data):
    """Put an odd number among the flags, sizes and offsets of one of the zip's records."""
    at = random.choice([found.end() for found in re.finditer(b"PK(\1\2|\3\4|\5\6)", data)])
    at, length = at + 2 * random.randrange(21), random.choice((2, 4))
    field = (random.choice([*mutation.NUMBERS, 8, 12, 14, 130]) % 256**length).to_bytes(length, "little")
    return data[:at] + field + data[at + length :]


def read(random, folder):
    members, only_the_zip = list(_members()), random.random() < 0.4
    for _ in range(0 if only_the_zip else random.choice((1, 1, 1, 2, 4))):
        _change_a_member(random, members)
    data = _zipped(members, random.choice(COMPRESSIONS))
    if only_the_zip:
        data = random.choice([mutation.in_bytes, _in_a_record])(random, data)
    (file := folder / samples.FILE_NAME).write_bytes(data)
    model = _model()
    model.recipe = replace(model.recipe, samples_file=file)
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy's, of headers from Python 2
            if only_the_zip:
                _assert_intact(samples.read(file))
            warm_up(model)
    except GraphferryError as error:
        assert not may_pass(error), "the server would try this file again and again"
        assert len(str(error)) < _MAX_MESSAGE
        raise


def _assert_intact(stored):
    """A zip has checksums and counts, so damage to it is either found or changes nothing."""
    assert (stored.rtol, stored.atol, len(stored.runs)) == (ARRAYS["rtol"], ARRAYS["atol"], 2)
    for run in stored.runs:
        for side, arrays in (("in", run.inputs), ("out", run.outputs)):
            expected = {key.removeprefix(f"{side}/"): x for key, x in RUN.items() if key.startswith(side)}
            assert arrays.keys() == expected.keys()
            assert samples.difference(expected, arrays, 0, 0) is None


TARGETS = {"samples-npz": read}
