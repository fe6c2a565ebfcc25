"""Build an operator that has no Python function, in either format."""

import paddle


def old_op(d, op_type, inputs, outputs, **attributes):
    """Like `d.legacy_op`, but Paddle 3 gets what its own translator makes of the operator."""
    if not d.pir:
        return d.legacy_op(op_type, inputs, outputs, **attributes)
    pir = paddle.base.libpaddle.pir
    program, given = _legacy_program(op_type, inputs, outputs, attributes)
    translated, mapping, results = paddle.pir.translate_to_pir(program.desc), pir.IrMapping(), []
    for op in translated.global_block().ops:
        if op.name() == "pd_op.feed":
            mapping.add(op.result(0), given[op.attrs()["col"]])
        elif op.name() == "pd_op.fetch":
            results.append(mapping.look_up(op.operand_source(0)))
        else:
            op.clone(mapping, pir.CloneOptions(False, True, True))  # into the program being built
    return results


def _legacy_program(op_type, inputs, outputs, attributes):
    """Return a program of this one operator, and the value behind each of its feeds."""
    kinds, given = paddle.base.core.VarDesc.VarType, []
    with paddle.pir_utils.OldIrGuard():
        program = paddle.base.Program()
        block = program.global_block()
        feeds = block.create_var(name="feed", type=kinds.FEED_MINIBATCH)
        fetches = block.create_var(name="fetch", type=kinds.FETCH_LIST)

        def fed(value):
            dtype = paddle.base.data_feeder.convert_dtype(value.dtype)
            variable = block.create_var(name=f"input{len(given)}", shape=value.shape, dtype=dtype)
            block.append_op(
                type="feed", inputs={"X": feeds}, outputs={"Out": variable}, attrs={"col": len(given)}
            )
            given.append(value)
            return variable

        slots = {
            slot: [fed(x) for x in (xs if isinstance(xs, list) else [xs])] for slot, xs in inputs.items()
        }
        results = {slot: block.create_var(name=slot, dtype=dtype) for slot, dtype in outputs.items()}
        block.append_op(type=op_type, inputs=slots, outputs=results, attrs=attributes)
        for column, result in enumerate(results.values()):
            block.append_op(
                type="fetch", inputs={"X": result}, outputs={"Out": fetches}, attrs={"col": column}
            )
    return program, given
