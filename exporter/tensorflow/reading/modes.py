"""What pruning must know of the TensorFlow operators that depend on the mode, on chance or on a cluster."""

from __future__ import annotations

import re

from graphferry.exporter.tensorflow.reading.nodes import Node
from graphferry.exporter.tensorflow.reading.writer import Writer
from graphferry.ir.operator import OperatorMeta

# Each output of these is their first input. A `Ref` before the name passes a variable, not its value.
PASSES_ON = frozenset(
    "CheckNumerics CheckNumericsV2 Copy CopyHost DebugGradientIdentity DebugIdentity DebugIdentityV2 "
    "DebugIdentityV3 DeepCopy EnsureShape Enter Exit GuaranteeConst Identity LoopCond NextIteration "
    "PreventGradient Print Snapshot StopGradient Switch XlaSetBound XlaSharding".split()
)
# What these produce becomes an input.
READS_A_PIPELINE = frozenset(
    "IteratorGetNext IteratorGetNextSync QueueDequeue QueueDequeueMany QueueDequeueManyV2 QueueDequeueUpTo "
    "QueueDequeueUpToV2 QueueDequeueV2 ReaderRead ReaderReadUpTo ReaderReadUpToV2 ReaderReadV2".split()
)
_RANDOM = re.compile(r"Random|Multinomial|TruncatedNormal")
_BETWEEN_PROCESSES = re.compile(r"Collective|Nccl|Horovod|CrossReplicaSum|AllToAll")
_PYTHON = re.compile(r"(Eager)?PyFunc")
_MOVING_MEAN = 3  # among the inputs of FusedBatchNorm


def facts_by_type(op_type: str) -> OperatorMeta:
    if _RANDOM.match(op_type):
        return {"note": "is random, so answers differ from call to call"}
    if _BETWEEN_PROCESSES.match(op_type):
        return {"refusal": "it talks to other processes, so this file is one replica. Save the whole model"}
    if _PYTHON.match(op_type):
        return {"refusal": "it calls Python code, which is not in the file"}
    return {}


def facts(node: Node, writer: Writer) -> OperatorMeta:
    is_batch_norm = re.fullmatch(r"FusedBatchNorm(V\d)?", node.op)
    if is_batch_norm and node.attributes.get("is_training", True):
        mean = writer.constants.get(writer.source(writer.name(node.inputs[_MOVING_MEAN])))
        if mean is None or mean.size:
            return {"note": "keeps batch statistics, so each answer depends on the rest of its batch"}
    return facts_by_type(node.op)
