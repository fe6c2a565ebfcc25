"""The nodes that the provider leaves to the CPU. It has no list of its kernels that can be read safely."""

from dataclasses import replace

import onnx_ir as ir

from graphferry.protos import onnx_outline as pb
from graphferry.runtime.cuda import graphs, placement
from graphferry.runtime.cuda.provider import CUDA, open_annotated
from graphferry.runtime.optimizer.skeleton import blocks
from graphferry.runtime.options import EVERY_PASS, Options

_RECORD = {"session.record_ep_graph_assignment_info": "1"}
# Constants become initializers. The others are functions, whose operators run on the GPU.
_NEED_NO_KERNEL = "Constant CastLike Gelu GroupNormalization HardSwish Mish Swish".split()
_LAST_WITH_IDENTITY = ir.DataType.FLOAT8E5M2FNUZ  # of the dtypes. Those of 4 bits come next.


def refused_nodes(model: ir.Model, options: Options) -> list[ir.Node]:
    """Ask the provider, with the model's weights left out."""
    nodes = {f"graphferry.node.{number}": node for number, node in enumerate(model.graph.all_nodes())}
    addition = placement.annotate(model)
    skeleton = _skeleton_with_names(model, nodes)
    _take_narrow_weights_directly(skeleton.graph)
    for graph in list(blocks(skeleton.graph)):
        _copy_inputs(graph)
    options = replace(options, passes_off=[EVERY_PASS])
    session = open_annotated(skeleton.SerializeToString() + addition, options, _RECORD)
    parts = [part for part in session.get_provider_graph_assignment_info() if part.ep_name == CUDA]
    taken = {node.name for part in parts for node in part.get_nodes()}
    return [node for name, node in nodes.items() if name not in taken and node.op_type not in _NEED_NO_KERNEL]


def _skeleton_with_names(model: ir.Model, nodes: dict[str, ir.Node]) -> pb.Model:
    own_names = {node: node.name for node in nodes.values()}
    for name, node in nodes.items():
        node.name = name
    skeleton = graphs.without_weights(model)
    for node, own_name in own_names.items():
        node.name = own_name
    return skeleton


def _take_narrow_weights_directly(main: pb.Graph) -> None:
    """The skeleton reads each weight through an Identity, which has no kernel for those."""
    narrow = {x.name: x for x in main.input if x.type.tensor_type.elem_type > _LAST_WITH_IDENTITY}
    for graph in list(blocks(main)):
        for position, node in reversed(list(enumerate(graph.node))):
            if node.op_type == "Identity" and not node.name and node.input[0] in narrow:
                narrow[node.input[0]].name = node.output[0]
                del graph.node[position]


def _copy_inputs(graph: pb.Graph) -> None:
    """The provider takes any input for a few numbers, and would refuse a node that scales one by a size."""
    stored = {tensor.name for tensor in graph.initializer}
    for value in graph.input:
        if value.name not in stored and 0 < value.type.tensor_type.elem_type <= _LAST_WITH_IDENTITY:
            name, value.name = value.name, f"graphferry.input.{value.name}"
            graph.node.insert(0, pb.Node(op_type="Identity", input=[value.name], output=[name]))
