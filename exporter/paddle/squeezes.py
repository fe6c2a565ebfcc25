"""Find the squeezes whose result can have a rank that only the run decides.

Paddle's squeeze drops an axis only if it turns out to be 1. Most rules need to know a rank, so we follow
Paddle only where all that is computed from the result does without. Elsewhere the rank is the one that
Paddle recorded, and a call that would give another fails.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from graphferry.exporter.paddle.reading.operators import in_slot, out_slot
from graphferry.ir.operator import ABSENT, CORE, Block, Operator
from graphferry.ir.program import Program
from graphferry.ir.variable import Variable

_DIALECTS = frozenset({"builtin", "paddle", "pd_op", CORE})
_SQUEEZES = frozenset({"squeeze", "squeeze2"})
_COPIES = frozenset({"assign", "copy"})
# The rules of these sets take any rank. The first set's results have a rank of their own.
_FIX_THE_RANK = frozenset("mean_all numel reshape reshape2 shape shape64 size".split())
_PASS_THE_RANK_ON = frozenset(
    "abs add cast ceil clip combine concat cos divide dropout elementwise_add elementwise_div "
    "elementwise_max elementwise_min elementwise_mul elementwise_sub equal erf exp floor gelu greater_equal "
    "greater_than hard_sigmoid hard_swish hardsigmoid hardswish leaky_relu less_equal less_than log matmul "
    "matmul_v2 max maximum mean min minimum multiply not_equal pow reduce_max reduce_mean reduce_min "
    "reduce_sum relu relu6 rsqrt scale sigmoid silu sin softmax softplus sqrt square subtract sum swish tanh "
    "unsqueeze unsqueeze2".split()
)
_TRANSPOSITIONS = ("trans_x", "trans_y", "transpose_x", "transpose_y", "transpose_X", "transpose_Y")


class _Read(NamedTuple):
    block: Block
    operator: Operator | None  # None where the block returns the variable


@dataclass
class _Reach:
    """What one squeeze's result leads to."""

    variables: list[str] = field(default_factory=list)  # whose rank follows the result's
    strict_readers: list[tuple[Operator, str]] = field(default_factory=list)  # which may never run


def free_ranks(program: Program) -> Program:
    """Give such squeezes the attribute `any_rank`, and forget the recorded ranks that follow from them."""
    main = program.main
    squeezes = [(block, op) for block in _blocks(main) for op in block.operators if _is_in_doubt(program, op)]
    if not squeezes:
        return program
    reads = _reads(main)
    result = program.clone()
    replacements: dict[Operator, list[Operator]] = {}
    for block, squeeze in squeezes:
        reach = _follow(_result_of(squeeze), block, reads)
        if reach is None or squeeze in replacements:  # as the strict reader of an earlier one
            continue
        replacements[squeeze] = [replace(squeeze, attributes={**squeeze.attributes, "any_rank": True})]
        for name in reach.variables:
            result[name].type = replace(result[name].type, shape=None)
        for reader, name in reach.strict_readers:
            # A streaming model reads its cache only if that is not empty. There it gets the plain squeeze.
            plain = result.add(Variable(result, result.unique_name(name), program[name].type)).name
            outputs = tuple(plain if own == _result_of(squeeze) else ABSENT for own in squeeze.outputs)
            *before, reader_so_far = replacements.get(reader, [reader])
            replacements[reader] = [
                *before,
                replace(squeeze, outputs=outputs),
                reader_so_far.renamed({name: plain}),
            ]
    result.rewrite(_replaced(main, replacements).operators)
    return result


def _is_in_doubt(program: Program, operator: Operator) -> bool:
    """Whether it is a squeeze, and Paddle did not know all of the sizes that decide its rank."""
    if operator.dialect not in _DIALECTS or operator.type.removesuffix("_") not in _SQUEEZES:
        return False
    x, y = _operand_of(operator), _result_of(operator)
    before, after = (program[name].shape if name else None for name in (x, y))
    if before is None or after is None:
        return False
    is_unknown = [not isinstance(size, int) for size in before]
    # With axes, Paddle records that the unknown ones among them go. With none, it records that they stay.
    dropped_an_unknown = sum(is_unknown) > sum(not isinstance(size, int) for size in after)
    return dropped_an_unknown or (any(is_unknown) and _names_no_axis(program, operator))


def _names_no_axis(program: Program, squeeze: Operator) -> bool:
    axes = [name for name in squeeze.inputs if name and name != _operand_of(squeeze)]
    return all(program[name].shape == (0,) for name in axes) and not squeeze.attributes.get("axes")


def _operand_of(operator: Operator) -> str:
    return next(iter(in_slot(operator, "X") or operator.inputs), ABSENT)


def _result_of(operator: Operator) -> str:
    return next(iter(out_slot(operator, "Out") or operator.outputs), ABSENT)


def _follow(squeezed: str, home: Block, reads: Mapping[str, list[_Read]]) -> _Reach | None:
    """Return None if something that cannot be given the plain squeeze needs to know the rank."""
    reach, copies, seen = _Reach([squeezed]), {squeezed}, {squeezed}
    for name in reach.variables:  # which grows meanwhile
        for block, reader in reads.get(name, ()):
            if reader is None:
                return None
            kind = reader.type.removesuffix("_") if reader.dialect in _DIALECTS else None
            if kind in _FIX_THE_RANK:
                continue
            is_copy = kind in _COPIES and len(reader.inputs) == 1
            if block is not home and not is_copy and not reader.blocks and name in copies:
                reach.strict_readers.append((reader, name))
                continue
            if not is_copy and not (kind in _PASS_THE_RANK_ON and _takes_any_rank(reader)):
                return None
            computed = _result_of(reader)
            if computed and computed not in seen:
                seen.add(computed)
                reach.variables.append(computed)
            if is_copy and name in copies:
                copies.add(computed)
    return reach


def _takes_any_rank(operator: Operator) -> bool:
    lines_up_axes = operator.dialect == "paddle" and "Y" in operator.meta.get("input_slots", ())
    if lines_up_axes and operator.attributes.get("axis", -1) != -1:
        return False
    return not any(operator.attributes.get(name) for name in _TRANSPOSITIONS)


def _blocks(block: Block) -> list[Block]:
    return [block, *(inner for operator in block.walk() for inner in operator.blocks)]


def _reads(main: Block) -> dict[str, list[_Read]]:
    reads = defaultdict(list)
    for block in _blocks(main):
        for operator in block.operators:
            for name in dict.fromkeys(operator.inputs):
                reads[name].append(_Read(block, operator))
        for name in block.results:
            reads[name].append(_Read(block, None))
    return reads


def _replaced(block: Block, replacements: Mapping[Operator, list[Operator]]) -> Block:
    operators = []
    for operator in block.operators:
        *before, last = replacements.get(operator, [operator])
        inner = tuple(_replaced(own, replacements) for own in operator.blocks)
        operators += [*before, replace(last, blocks=inner) if inner else last]
    return replace(block, operators=tuple(operators))
