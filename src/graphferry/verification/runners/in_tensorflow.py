"""Run a job in TensorFlow."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import exchange
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.grappler import tf_optimizer
from tensorflow.python.saved_model import loader_impl

v1 = tf.compat.v1


def meta_graph(job: dict[str, Any]) -> Any:
    kinds = {"SAVED_MODEL": saved_model_pb2.SavedModel, "META_GRAPH": v1.MetaGraphDef, "GRAPH": v1.GraphDef}
    message, data = kinds[job["form"]](), Path(job["graph"]).read_bytes()
    if job["is_text"]:
        text_format.Merge(data.decode("utf-16" if b"\0" in data[:4] else "utf-8-sig"), message)
    else:
        message.ParseFromString(data)
    if job["form"] == "SAVED_MODEL":
        return next(graph for graph in message.meta_graphs if list(graph.meta_info_def.tags) == job["tags"])
    return message if job["form"] == "META_GRAPH" else v1.MetaGraphDef(graph_def=message)


def with_calls_inlined(graph: Any) -> Any:
    """Only then can the tensors inside functions be fetched."""
    kept = v1.MetaGraphDef(graph_def=graph.graph_def)
    kept.collection_def["train_op"].node_list.value.extend(node.name for node in graph.graph_def.node)
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.append("function")
    config.graph_options.rewrite_options.min_graph_nodes = -1
    return tf_optimizer.OptimizeGraph(config, kept)


def init_ops(graph: Any) -> list[str]:
    """By name: TensorFlow's loader looks for these in collections, which a bare import does not fill."""
    if "__saved_model_init_op" in graph.signature_def:
        return [info.name for info in graph.signature_def["__saved_model_init_op"].outputs.values()]
    keys = [key for key in ("saved_model_main_op", "legacy_init_op") if key in graph.collection_def]
    return list(graph.collection_def[keys[0]].node_list.value) if keys else []


def passed_over_by_the_saver(graph: Any, job: dict[str, Any]) -> dict[str, Any]:
    """Return the values of Keras 3's variables, by node. Only TensorFlow 2's loader restores those."""
    nodes = {node.name: node for node in graph.graph_def.node}
    if not graph.HasField("object_graph_def") or graph.saver_def.restore_op_name not in nodes:
        return {}
    variables = {name for name, node in nodes.items() if node.op == "VarHandleOp"}
    missing = variables - set(nodes[graph.saver_def.restore_op_name].input)
    values, model = {}, None
    for key, signature in graph.signature_def.items():
        calls = {info.name.partition(":")[0] for info in signature.outputs.values()} & set(nodes)
        arguments = [name for call in calls for name in nodes[call].input]
        if key.startswith("__saved_model_") or missing.isdisjoint(arguments):
            continue
        if model is None:
            model = tf.saved_model.load(str(Path(job["graph"]).parent), job["tags"])
        captured = model.signatures[key].captured_inputs  # the call's last arguments
        for name, handle in zip(arguments[::-1], captured[::-1]):  # noqa: B905
            if name in missing:
                dtype = nodes[name].attr["dtype"].type
                values[name] = tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype).numpy()
    return values


def assign(session: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        handle = session.graph.get_tensor_by_name(f"{name}:0")
        fed = v1.placeholder(handle.op.get_attr("dtype"))
        session.run(tf.raw_ops.AssignVariableOp(resource=handle, value=fed), {fed: value})


def initialize(session: Any, graph: Any, job: dict[str, Any]) -> None:
    folder, index = Path(job["graph"]).parent, Path(job["index"])
    os.chdir(folder)  # for a vocabulary file with a relative path
    if index.is_file():
        saver = graph.saver_def
        session.run(saver.restore_op_name, {saver.filename_tensor_name: str(index)[: -len(".index")]})
    if job["form"] == "SAVED_MODEL":
        session.run(init_ops(graph), loader_impl.get_asset_tensors(str(folder), graph))
    elif "table_initializer" in graph.collection_def or job["form"] == "META_GRAPH":
        session.run(list(graph.collection_def["table_initializer"].node_list.value))
    else:
        fillers = ("InitializeTable", "LookupTableImport")
        session.run([node.name for node in graph.graph_def.node if node.op.startswith(fillers)])


def can_fetch(name: str) -> bool:
    graph = v1.get_default_graph()
    try:
        tensor = graph.get_tensor_by_name(name)
    except (KeyError, ValueError):
        return False
    return tensor.dtype not in (tf.resource, tf.variant)


def main() -> None:
    job = exchange.job()
    graph = meta_graph(job)
    for node in graph.graph_def.node:
        node.device = ""
        node.attr.pop("_output_shapes", None)  # hints, and TensorFlow refuses stale ones
    values = passed_over_by_the_saver(graph, job)
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(allow_soft_placement=True)) as session:
        tf.import_graph_def(with_calls_inlined(graph) if job["is_search"] else graph.graph_def, name="")
        assign(session, values)
        initialize(session, graph, job)

        def run(feeds: dict[str, Any]) -> Any:
            return (
                fetched(session, list(filter(can_fetch, job["fetch"])), feeds)
                if job["is_search"]
                else session.run({name: name for name in job["fetch"]}, feeds)
            )

        exchange.work(job, f"TensorFlow {tf.__version__}", run)


def fetched(session: Any, names: list[str], feeds: dict[str, Any]) -> dict[str, Any]:
    """Return what can be had. A tensor in a branch that is not taken fails the run, so halve the list."""
    try:
        return dict(session.run({name: name for name in names}, feeds))
    except (tf.errors.OpError, ValueError):
        half = len(names) // 2
        return (
            {**fetched(session, names[:half], feeds), **fetched(session, names[half:], feeds)} if half else {}
        )


if __name__ == "__main__":
    main()
