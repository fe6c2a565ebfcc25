"""Damaged ONNX files for what reads them before onnxruntime does: the outline, and the search for faults."""

import contextlib
import copy
import faulthandler
import functools
import pickle
from unittest import mock

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, numpy_helper

from graphferry import GraphferryError
from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.optimizer import skeleton
from graphferry.runtime.optimizer.opening import open_guarded
from graphferry.runtime.optimizer.search import passes_to_turn_off
from graphferry.runtime.optimizer.table import FAULTS
from graphferry.runtime.options import Options
from graphferry.server.repository.outline import read_outline
from graphferry.server.row_analysis.node import RULES
from optimizer import graphs
from support import mutation, row_graphs
from support.fuzzing import onnx_files
from support.isolation import Died, isolated

OP_TYPES = sorted({*RULES, "If", *(name for fault in FAULTS for name in fault.at if "." not in name)})
SMALL = (0, 0, 1, 1, -1, -1, 2, -2, 3, -3, 4)
LOCATIONS = ["weights", "a/b", "./a", "a/../..", "/a", "a\\b", *mutation.TEXTS]
_DISTINCT_GRAPHS = 2000
_HOLD_TENSORS = [
    f"{x}Proto" for x in "Attribute Function Graph Node SparseTensor Tensor TrainingInfo".split()
]


def _parts(message, kind):
    """Return the messages of a kind at any depth, by protobuf's reflection and onnx's own schema."""
    parts = [message]
    for part in parts:
        for field, value in part.ListFields():
            if field.message_type:
                parts += value if field.is_repeated else [value]
    return [part for part in parts if isinstance(part, kind)]


def _numbers(random, count):
    return [random.choice(SMALL if random.random() < 0.85 else mutation.NUMBERS) for _ in range(count)]


# Each of these changes one node of a graph, or what it reads.


def _retype(random, graph, node):
    node.op_type = random.choice(OP_TYPES)


def _rewire(random, graph, node):
    names = [value.name for value in (*graph.input, *graph.initializer)]
    names += [name for other in graph.node for name in other.output]
    at = random.randint(0, len(node.input))
    node.input[at : at + 1] = random.choices(["", *names], k=random.choice((0, 1, 1, 1, 1, 2)))


def _leave_out(random, graph, node):
    """An empty name may stand for an optional input or output."""
    names = random.choice([node.input, node.input, node.output])
    names[len(names) - random.randrange(2) :] = [""]


def _set_attribute(random, graph, node):
    """Take a name from the operator's schema, but not always its type."""
    known = onnx.defs.get_schema(node.op_type).attributes if onnx.defs.has(node.op_type) else {}
    name = random.choice(sorted(known) or ["axis"])
    is_list = name in known and known[name].type.name == "INTS"
    if is_list ^ (random.random() < 0.1):
        new = helper.make_attribute(name, _numbers(random, random.randrange(5)), attr_type=7)
    else:
        new = helper.make_attribute(name, *_numbers(random, 1))
    kept = [attribute for attribute in node.attribute if attribute.name != name or random.random() < 0.1]
    kept = copy.deepcopy(kept)
    del node.attribute[:]
    node.attribute.extend([*kept, new])


def _set_constant(random, graph, node):
    if tensors := _parts(graph, onnx.TensorProto):
        tensor = random.choice(tensors)
        shape = random.choice([tensor.dims[:1], tensor.dims[:1], [], [random.randrange(5)]])
        count = min(abs(shape[0]), 99) if shape else 1
        array = np.array(_numbers(random, count)).reshape([count] * len(shape))
        dtype = np.float32 if tensor.data_type == onnx.TensorProto.FLOAT else np.int64
        tensor.CopyFrom(numpy_helper.from_array(array.astype(dtype), tensor.name))


def _repeat(random, graph, node):
    """Feed a node its own result many times, so that whatever it doubles or recurses on gets out of hand."""
    if not node.output:
        return
    template, first = copy.deepcopy(node), node.output[0]
    if random.random() < 0.5:
        op_type = random.choice(["Cast", "Concat", "Gather", "Mul", "Tile", *random.sample(OP_TYPES, 3)])
        attributes = {"Cast": {"to": 7}, "Concat": {"axis": 0}}.get(op_type, {})
        template = helper.make_node(op_type, [first] * (1 if op_type == "Cast" else 2), [first], **attributes)
    fed = random.choice([1, len(template.input)])
    at, count = list(graph.node).index(node), random.choice((3, 40, 40, 40, 40, 1100))
    names = [*(f"{first}.{step}" for step in range(count)), first]
    node.output[0] = names[0]
    for step in range(count):
        template.input[:fed], template.output[:] = [names[step]] * fed, [names[step + 1]]
        graph.node.insert(at + 1 + step, template)


def _name_a_file(random, holder):
    """Name a file from any field that can hold a tensor."""
    while not isinstance(holder, onnx.TensorProto):
        fields = [field for field in holder.DESCRIPTOR.fields if field.message_type]
        field = random.choice([field for field in fields if field.message_type.name in _HOLD_TENSORS])
        holder = getattr(holder, field.name).add() if field.is_repeated else getattr(holder, field.name)
    holder.raw_data = b""
    external_data_helper.set_external_data(holder, random.choice(LOCATIONS))


def _damaged(random, original, repeats=True):
    model = copy.deepcopy(original)
    changes = [
        _retype,
        _rewire,
        _rewire,
        _leave_out,
        _set_attribute,
        _set_attribute,
        _set_constant,
        _set_constant,
    ]
    for _ in range(random.choice((1, 1, 1, 2, 4))):
        graph = random.choice([model.graph, *_parts(model, onnx.GraphProto)])
        if graph.node and random.random() < 0.75:
            change = _repeat if repeats and random.random() < 0.08 else random.choice(changes)
            change(random, graph, random.choice(graph.node))
        elif random.random() < 0.2:
            _name_a_file(random, random.choice([model, graph]))
        else:
            mutation.in_message(random, random.choice([model, random.choice([graph, *graph.node])]))
    data = model.SerializeToString()
    return mutation.in_bytes(random, data) if random.random() < 0.15 else data


@functools.cache
def _batchable(seed):
    """Return a model whose rows are independent, and a batch for it."""
    graph = row_graphs.RandomGraph(seed)
    claims = list(graph.claims(steps=10))
    return (claims[-1], graph.x) if claims else _batchable(seed + _DISTINCT_GRAPHS)


@functools.cache
def _near_miss(seed):
    for graph in graphs.candidates(seed):
        with contextlib.suppress(ValueError, onnx.shape_inference.InferenceError):  # a twist has broken it
            return graphs.as_file(graph)
    raise AssertionError("the candidates have no end")


def _any_model(random):
    match random.randrange(8):
        case 0:
            return onnx.parser.parse_model(random.choice(onnx_files.MODELS))
        case 1 | 2:
            return _near_miss(random.randrange(_DISTINCT_GRAPHS))
    return _batchable(random.randrange(_DISTINCT_GRAPHS))[0]


def outline(random, folder):
    data = _damaged(random, _any_model(random))
    found = read_outline(data, has_user_library=random.random() < 0.5)
    assert pickle.loads(pickle.dumps(found)) == found  # as it leaves the process that made it
    try:
        model = onnx.ModelProto.FromString(data)
    except DecodeError:
        return
    entries = [entry for tensor in _parts(model, onnx.TensorProto) for entry in tensor.external_data]
    named = {folder / entry.value for entry in entries if entry.key == "location"}
    assert {folder / file for file in found.weight_files} == named
    assert all(folder in file.resolve().parents for file in named)


def rows(random, folder):
    """A damaged graph counts as accepted if it is still called batchable. Then it has to be."""
    model, x = _batchable(random.randrange(_DISTINCT_GRAPHS))
    data = _damaged(random, model, repeats=False)
    found = read_outline(data)
    if found.why_not_batchable or found.weight_files:
        raise GraphferryError("it is not batched")
    with contextlib.suppress(DecodeError):
        damaged = onnx.ModelProto.FromString(data)
        # A batch that crashes onnxruntime does no harm, since its calls then run alone.
        (mixes,) = isolated(functools.partial(_mixes_rows, damaged), [x])
        assert isinstance(mixes, Died) or not mixes


def _mixes_rows(model, x):
    faulthandler.disable()
    return row_graphs.mixes_rows(model, x)


def search(random, folder):
    """The matchers get the file itself, as they do when onnxruntime cannot tidy it."""
    file = _for_the_search(random, folder, repeats=True)
    with mock.patch("graphferry.runtime.optimizer.search.simplified", side_effect=RuntimeFailure):
        try:
            passes_to_turn_off(skeleton.read(file), ())
        except Exception:  # which is allowed, if the user gets to see onnxruntime's refusal instead
            _open(file)
            raise


def opening(random, folder):
    """Without long chains, on which onnxruntime itself spends minutes."""
    _open(_for_the_search(random, folder, repeats=False))


def _for_the_search(random, folder, repeats):
    model = _near_miss(random.randrange(_DISTINCT_GRAPHS)) if random.random() < 0.8 else _any_model(random)
    (folder / "model.onnx").write_bytes(_damaged(random, model, repeats))
    return folder / "model.onnx"


def _open(file):
    try:
        open_guarded(file, Options(device="cpu", threads=1))
    except RuntimeFailure:
        raise GraphferryError("onnxruntime refuses it, in whatever words") from None


TARGETS = {"onnx-outline": outline, "onnx-rows": rows, "onnx-search": search, "onnx-opening": opening}
