"""Build an operator that has no Python function, in either format."""

import numpy as np
import paddle


def old_op(d, op_type, inputs, outputs, **attributes):
    """Like `d.legacy_op`, but Paddle 3 gets what its own translator makes of the operator."""
    if not d.pir:
        return d.legacy_op(op_type, inputs, outputs, **attributes)

    def append(block, inputs):
        results = {slot: block.create_var(name=slot, dtype=dtype) for slot, dtype in outputs.items()}
        block.append_op(type=op_type, inputs=inputs, outputs=results, attrs=attributes)
        return list(results.values())

    return _translated(inputs, append)


def gpu_op(d, op_type, inputs, outputs, **attributes):
    """Append an operator that a Paddle without a GPU can save, but can neither check nor run.

    `outputs` maps each slot to the same result from plain operators, which give the answers, or to None.
    """
    inputs = {slot: x for slot, x in inputs.items() if x is not None}
    references = [y for y in outputs.values() if y is not None]
    d.reference = [*d.reference, *references]
    types = {slot: _type(references[0] if y is None else y) for slot, y in outputs.items()}

    def append(block, inputs):
        results = {slot: block.create_var(**types[slot]) for slot in outputs}
        description = block.desc.append_op()
        description.set_type(op_type)
        for slot, xs in inputs.items():
            description.set_input(slot, [x.name for x in _listed(xs)])
        for slot, result in results.items():
            description.set_output(slot, [result.name])
        for name, value in attributes.items():
            is_double = isinstance(value, np.float64)
            (description._set_float64_attr if is_double else description._set_attr)(name, value)
        block._sync_with_cpp()
        return [results[slot] for slot, y in outputs.items() if y is not None]

    return (
        _translated(inputs, append)
        if d.pir
        else append(paddle.static.default_main_program().global_block(), inputs)
    )


def _type(x):
    return {"shape": x.shape, "dtype": paddle.base.data_feeder.convert_dtype(x.dtype)}


def _listed(xs):
    return xs if isinstance(xs, list) else [xs]


def _translated(inputs, append):
    """Let `append` write into a legacy program, and copy its translation into the program being built."""
    pir, kinds, given = paddle.base.libpaddle.pir, paddle.base.core.VarDesc.VarType, []
    with paddle.pir_utils.OldIrGuard():
        program = paddle.base.Program()
        block = program.global_block()
        feeds = block.create_var(name="feed", type=kinds.FEED_MINIBATCH)
        fetches = block.create_var(name="fetch", type=kinds.FETCH_LIST)

        def fed(x):
            variable = block.create_var(**_type(x))
            block.append_op(
                type="feed", inputs={"X": feeds}, outputs={"Out": variable}, attrs={"col": len(given)}
            )
            given.append(x)
            return variable

        for column, y in enumerate(
            append(block, {slot: [*map(fed, _listed(xs))] for slot, xs in inputs.items()})
        ):
            block.append_op(type="fetch", inputs={"X": y}, outputs={"Out": fetches}, attrs={"col": column})
    translated, mapping, results = paddle.pir.translate_to_pir(program.desc), pir.IrMapping(), []
    for op in translated.global_block().ops:
        if op.name() == "pd_op.feed":
            mapping.add(op.result(0), given[op.attrs()["col"]])
        elif op.name() == "pd_op.fetch":
            results.append(mapping.look_up(op.operand_source(0)))
        else:
            op.clone(mapping, pir.CloneOptions(False, True, True))
    return results
