"""TensorFlow 2's graphs of objects, which link the variables that a signature reads to the checkpoint.

The graph's saver usually does that too. But for Keras 3's variables it restores copies that nothing reads.
"""

from __future__ import annotations

from graphferry.exporter.tensorflow.reading.checkpoint import Checkpoint
from graphferry.exporter.tensorflow.reading.nodes import Tensor
from graphferry.protos import tensorflow as messages


def checkpoint_keys(graph: messages.MetaGraphDef, checkpoint: Checkpoint) -> dict[Tensor, str]:
    """Return the key of each variable that the graph gives to a function, by its handle."""
    objects = graph.object_graph_def
    keys_by_object = _keys_by_object(objects, checkpoint.objects())
    keys = {}
    for node in graph.graph_def.node:
        callee = node.attr["f"].func.name if "f" in node.attr else ""
        if callee not in objects.concrete_functions:
            continue
        # The objects that a function has captured are its last arguments.
        captured = objects.concrete_functions[callee].bound_inputs
        arguments = [name for name in node.input if not name.startswith("^")]
        for argument, number in zip(reversed(arguments), reversed(captured), strict=False):
            if number in keys_by_object:
                keys[Tensor.parse(argument)] = keys_by_object[number]
    return keys


def _keys_by_object(
    model: messages.SavedObjectGraph, stored: messages.TrackableObjectGraph
) -> dict[int, str]:
    """Pair the two graphs' objects as TensorFlow's loader does: by the names that lead to them."""
    keys = {}
    pairs = [(0, 0)]  # grows with each object's children
    seen = set()
    for number, stored_number in pairs:
        if number in seen or not (0 <= number < len(model.nodes) and 0 <= stored_number < len(stored.nodes)):
            continue
        seen.add(number)
        twin = stored.nodes[stored_number]
        for attribute in twin.attributes:
            if attribute.name == "VARIABLE_VALUE":
                keys[number] = attribute.checkpoint_key
        stored_children = {child.local_name: child.node_id for child in twin.children}
        for child in model.nodes[number].children:
            if child.local_name in stored_children:
                pairs.append((child.node_id, stored_children[child.local_name]))
    return keys
