"""What pruning must know of the Paddle operators that depend on the mode or on a cluster."""

from __future__ import annotations

from dataclasses import replace

from graphferry.ir.operator import ABSENT, CORE, Operator, OperatorMeta, Role
from graphferry.ir.program import Program

_PASS_THROUGH = frozenset(
    "assign_array c_identity c_sync_calc_stream c_sync_comm_stream c_wait_comm c_wait_compute depend memcpy "
    "memcpy_d2h memcpy_d2h_multi_io memcpy_h2d print rnn_memory_helper share_buffer share_data "
    "sync_calc_stream".split()
)
_COLLECTIVES = frozenset(
    "all_gather all_reduce c_allgather c_allreduce_max c_allreduce_min c_allreduce_prod c_allreduce_sum "
    "c_broadcast c_concat c_split mp_allreduce_sum p_recv p_send recv_v2 send_v2".split()
)
_WEIGHT_SYNCS = frozenset({"broadcast", "c_broadcast"})  # sharded training marks these as forward
_REMOTE_LOOKUPS = frozenset({"distributed_lookup_table", "prefetch"})
_RANDOM = frozenset(
    "bernoulli binomial dirichlet exponential gaussian gaussian_inplace gaussian_random gumbel_softmax "
    "multinomial poisson randint random randperm sampling_id standard_gamma top_p_sampling "
    "truncated_gaussian_random uniform uniform_inplace uniform_random uniform_random_batch_size_like "
    "uniform_random_inplace".split()
)


def with_inference_facts(operator: Operator, program: Program) -> Operator:
    writes_only_weights = all(name and program[name].persistable for name in operator.outputs)
    if (
        operator.type.removesuffix("_") in _WEIGHT_SYNCS
        and writes_only_weights
        and not operator.role.is_training
    ):
        return replace(operator, role=Role.DISTRIBUTED)
    facts = _facts(operator, program)
    return replace(operator, meta=operator.meta | facts) if facts else operator


def _facts(operator: Operator, program: Program) -> OperatorMeta:
    op_type, attributes = operator.type.removesuffix("_"), operator.attributes
    if op_type in _PASS_THROUGH or (op_type in _COLLECTIVES and attributes.get("nranks") == 1):
        return {"inference": _copy(operator)}
    if op_type in _COLLECTIVES:
        return {"refusal": "it talks to other processes, so this file is one shard. Save the whole model"}
    if op_type in _REMOTE_LOOKUPS:
        return {"refusal": f"its table, {attributes.get('table_names')}, is held on parameter servers"}
    if op_type in _RANDOM:
        return {"note": "is random, so answers differ from call to call"}
    mode = attributes.get("mode", attributes.get("dropout_implementation"))
    if op_type == "dropout" and mode == "upscale_in_train":
        return {"inference": _copy(operator)}
    if "is_test" in attributes or op_type in ("batch_norm", "dropout", "sync_batch_norm"):
        return {"inference": _in_test_mode(operator, program)}
    return {}


def _copy(operator: Operator) -> Operator:
    def data(names: tuple[str, ...], slots: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[str, ...]:
        return (
            tuple(name for name, slot in zip(names, slots, strict=True) if slot in wanted)
            if slots
            else names[:1]
        )

    inputs = data(operator.inputs, operator.meta.get("input_slots", ()), ("X", "In"))
    outputs = data(operator.outputs, operator.meta.get("output_slots", ()), ("Out",))
    return Operator(CORE, "copy", inputs[: len(outputs)], outputs[: len(inputs)])


def _in_test_mode(operator: Operator, program: Program) -> Operator:
    """In test mode an operator leaves its running statistics and its random state alone."""
    attributes, meta = {**operator.attributes, "is_test": True}, operator.meta.copy()
    outputs = tuple(ABSENT if name and program[name].persistable else name for name in operator.outputs)
    if attributes.get("trainable_statistics") and not attributes.get("use_global_stats"):
        meta["note"] = "keeps batch statistics, so each answer depends on the rest of its batch"
    is_pir = "input_slots" not in meta
    if (
        is_pir
        and operator.type.removesuffix("_") == "dequantize_linear"
        and not attributes.get("only_observer")
    ):
        meta["note"] = (
            "follows its definition. Paddle 3's own kernel quantizes again, and so answers otherwise"
        )
    is_pir_rnn = operator.type.removesuffix("_") == "rnn" and is_pir
    inputs = operator.inputs[:4] if is_pir_rnn else operator.inputs  # the fifth is dropout's random state
    op_type = operator.type.removeprefix("sync_")  # with stored statistics there is nothing to exchange
    return replace(operator, type=op_type, inputs=inputs, outputs=outputs, attributes=attributes, meta=meta)
