"""The graph that a seed stands for, as anyone's ONNX file and as a program of ours."""

import inspect
import itertools
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from graphferry import GraphferryError, ir
from graphferry.ir import ops
from graphferry.ir.building import builder
from graphferry.ir.onnx.traits import REDUCTIONS
from optimizer.choices import sometimes_followed
from optimizer.families import activations, convolutions, movement, norms, products, quantized, values
from optimizer.sketch import Node, Sketch

FAMILIES = {
    name: function
    for module in (activations, convolutions, movement, norms, products, quantized, values)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
}
# These cover many operators each, so they are drawn more often.
_BROAD = ("transposes", "transposes", "transposes", "blocked_channels", "layer_norm", "quantized_layer")
_ML = "ai.onnx.ml"
# The inputs that were attributes until an opset.
_ONCE_ATTRIBUTES = {
    "Clip": (11, "min", "max"),
    "Pad": (11, "pads", "value"),
    "Slice": (10, "starts", "ends", "axes"),
    **dict.fromkeys(REDUCTIONS, (18, "axes")),
    **dict.fromkeys(["ReduceSum", "Squeeze", "Unsqueeze"], (13, "axes")),
}


@dataclass
class Graph:
    family: str
    sketch: Sketch
    nesting: str | None = None  # what holds the nodes from `first_nested` on
    first_nested: int = 0
    has_types: bool = False  # whether the file gives the type of every value

    @property
    def outer_nodes(self):
        return self.sketch.nodes[: self.first_nested] if self.nesting else self.sketch.nodes

    @property
    def nested_nodes(self):
        return self.sketch.nodes[self.first_nested :] if self.nesting else []

    @property
    def nested_outputs(self):
        return [name for node in self.nested_nodes for name in node.outputs if name in self.sketch.outputs]

    @property
    def feeds(self):
        return self.sketch.feeds | ({"go": np.array(True)} if self.nesting == "If" else {})


def candidates(seed, family=None):
    """Yield graphs of one family, without end. A twist can make one invalid, and then the next stands in."""
    names = [*FAMILIES, *_BROAD]
    family = family or names[seed % len(names)]
    for attempt in itertools.count():
        g = Sketch(f"{seed} {attempt}")
        try:
            with np.errstate(all="ignore"):
                g.finish(sometimes_followed(g, FAMILIES[family](g)))
        except (GraphferryError, ValueError, IndexError, ZeroDivisionError):
            continue
        if g.nodes:
            nesting = g.usually(None, "If", "constant If", "Loop", "function")
            if g.opset < 17 and nesting == "function" and any("LayerNorm" in x.op_type for x in g.nodes):
                nesting = None  # That operator is then onnxruntime's own, which no function may hold.
            yield Graph(family, g, nesting, g.pick(0, g.axis(len(g.nodes))), g.chance(0.3))


# As a file


def as_file(graph):
    g = graph.sketch
    nodes = _protos(graph, graph.outer_nodes)
    imports = [
        helper.make_opsetid("", graph.sketch.opset),
        helper.make_opsetid(_ML, 4),
        helper.make_opsetid("own", 1),
    ]
    weights, functions = dict(g.weights), []
    if graph.nesting == "function":
        functions = [_function(graph, imports)]
        nodes.append(helper.make_node("part", functions[0].input, functions[0].output, domain="own"))
    elif graph.nesting == "Loop":
        weights["once"] = np.array(1)
        nodes.append(helper.make_node("Loop", ["once", ""], _renamed(graph), body=_body(graph)))
    elif graph.nesting:
        if graph.nesting == "constant If":
            weights["go"] = np.array(True)
        body = _body(graph)
        nodes.append(helper.make_node("If", ["go"], _renamed(graph), then_branch=body, else_branch=body))
    inputs = [
        _declaration(name, array.dtype, g.declared.get(name, [])) for name, array in graph.feeds.items()
    ]
    renamed = {} if functions else dict(zip(graph.nested_outputs, _renamed(graph), strict=True))
    outputs = [_declaration(renamed.get(name, name), g.types[name].dtype) for name in g.outputs]
    initializers = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    main = helper.make_graph(nodes, graph.family, inputs, outputs, initializers)
    model = helper.make_model(main, opset_imports=imports, ir_version=10, functions=functions)
    return onnx.shape_inference.infer_shapes(model) if graph.has_types else model


def _declaration(name, dtype, shape=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def _renamed(graph):
    return [f"{name}_out" for name in graph.nested_outputs]


def _function(graph, imports):
    made = {name for node in graph.nested_nodes for name in node.outputs}
    read = dict.fromkeys(
        name for node in graph.nested_nodes for name in node.inputs if name and name not in made
    )
    nodes = _protos(graph, graph.nested_nodes)
    return helper.make_function("own", "part", list(read), graph.nested_outputs, nodes, imports[:2])


def _body(graph):
    nodes = _protos(graph, graph.nested_nodes)
    inputs = []
    outputs = [_declaration(name, graph.sketch.types[name].dtype) for name in graph.nested_outputs]
    if graph.nesting == "Loop":
        inputs = [_declaration("i", "int64", []), _declaration("going", "bool", [])]
        nodes.append(helper.make_node("Identity", ["going"], ["still_going"]))
        outputs.insert(0, _declaration("still_going", "bool", []))
    return helper.make_graph(nodes, "body", inputs, outputs)


def _protos(graph, nodes):
    protos = []
    for node in nodes:
        node = _in_opset(node, graph.sketch.opset, graph.sketch.weights)
        domain, _, op_type = node.op_type.rpartition(":")
        attributes = {
            name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for name, value in node.attributes.items()
        }
        protos.append(helper.make_node(op_type, node.inputs, node.outputs, domain=domain, **attributes))
    return protos


def _in_opset(node, opset, weights):
    """Spell a node as an older opset does. One that cannot be stays, and onnxruntime refuses it."""
    since, *names = _ONCE_ATTRIBUTES.get(node.op_type, [0])
    given = {name: value for name, value in zip(names, node.inputs[1:], strict=False) if value}
    can_move = len(node.inputs) <= 1 + len(names) and all(
        x in weights and weights[x].size for x in given.values()
    )
    if opset >= since or not can_move:
        return node
    attributes = node.attributes | {name: weights[value].tolist() for name, value in given.items()}
    if opset < 11 and node.op_type.endswith("queeze") and min(attributes.get("axes", [0])) < 0:
        return node  # These axes could not yet count from the end.
    return Node(node.op_type, node.inputs[:1], node.outputs, attributes)


# As a program


def as_program(graph):
    """Return the pruned program. None if the graph has a node of another domain, or one that trains."""
    g = graph.sketch
    if any(":" in node.op_type or node.attributes.get("training_mode") for node in g.nodes):
        return None
    if not g.follows_onnx:
        return None
    with ir.Program() as program:
        known = {name: _data(name, x, g.declared.get(name, [])) for name, x in graph.feeds.items()}
        known |= {name: ir.parameter(name, array) for name, array in g.weights.items()}
        known = _replayed(graph.outer_nodes, known)

        def nested():
            inner = _replayed(graph.nested_nodes, known)
            return [inner[name] for name in graph.nested_outputs]

        if graph.nesting == "Loop":
            dtypes = [g.types[name].dtype for name in graph.nested_outputs]
            results = ops.loop(1, None, body=lambda _: [True, *nested()], scan_dtypes=dtypes)
        elif graph.nesting in ("If", "constant If"):
            results = ir.cond(known.get("go", True), nested, nested)
        else:
            results = nested()
        known |= zip(graph.nested_outputs, results, strict=True)
    return program.prune([known[name] for name in g.outputs])


def _data(name, array, declared):
    return ir.data(name, [None] * array.ndim if declared is None else declared, array.dtype)


def _replayed(nodes, known):
    known = dict(known)
    for node in nodes:
        if node.op_type == "Constant":
            results = [ir.constant(node.attributes["value"])]
        else:
            operands = [known.get(name) for name in node.inputs]
            results = builder.apply(node.op_type, operands, node.attributes, count=len(node.outputs))
        known |= zip(node.outputs, results, strict=True)
    return known
