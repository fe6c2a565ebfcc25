"""Writes the C++ structs that kernels inherit, so that an op is declared in Python alone."""

from collections.abc import Iterable, Iterator

from graphferry.custom_ops.declaration import ATTRIBUTE_TYPES, CPP_TYPES, NAME, CustomOp, Tensor

_STRING = ("string",)
_FILE = """\
// Written by `python -m graphferry.custom_ops` from the ops' declarations.
// clang-format off
#pragma once

#include "graphferry/registration.h"

namespace gf::declared {{

{structs}

}}  // namespace gf::declared
"""


def cpp_header(ops: Iterable[CustomOp]) -> str:
    return _FILE.format(structs="\n\n".join("\n".join(_struct(op)) for op in ops if not op.python))


def _struct(op: CustomOp) -> Iterator[str]:
    if op.dtype_choices:
        yield f"template <class T>  // {' or '.join(CPP_TYPES[dtype] for dtype in op.dtype_choices)}"
    yield f"struct {op.name} {{"
    for line in (*_description(op), "", *_fields(op), "", *_methods(op), *_allocation(op)):
        yield f"  {line}".rstrip()
    yield "};"


def _description(op: CustomOp) -> Iterator[str]:
    inputs = (f"{{kElementType<{_type(t)}>{', abi::kHostMemory' * t.on_host}}}" for t in op.input_tensors)
    outputs = (f"kElementType<{_type(tensor)}>" for tensor in op.output_tensors)
    yield f'static constexpr const char *kDomain = "{op.domain}", *kName = "{op.name}";'
    yield f"static constexpr InputType kInputs[] = {{{', '.join(inputs)}}};"
    yield f"static constexpr int kOutputs[] = {{{', '.join(outputs)}}};"


def _fields(op: CustomOp) -> Iterator[str]:
    for name in op.attributes:
        yield f"{ATTRIBUTE_TYPES[op.attribute_type(name)]} {name};"
    for name in op.input_sizes:
        yield f"int32_t {name} = Axis::kUndecided;"
    for tensor in op.input_tensors:
        place = " on the host" if tensor.on_host else ""
        view = "Strings" if tensor.dtypes == _STRING else f"const {_type(tensor)}*"
        yield f"{view} {tensor.name};  // [{', '.join(tensor.axes)}]{place}"
    for tensor in op.output_tensors:
        view = "StringOutput" if tensor.dtypes == _STRING else f"{_type(tensor)}*"
        yield f"{view} {tensor.name};  // [{', '.join(tensor.axes)}]"


def _methods(op: CustomOp) -> Iterator[str]:
    yield "void read_attributes([[maybe_unused]] const Attributes& node_) {"
    yield from (f'  node_.read("{name}", {name});' for name in op.attributes)
    yield "}"

    yield "void read_inputs(const Call& call_) {"
    yield f'  read_sizes(call_, "{op.layout}", {{'
    for tensor in op.input_tensors:
        axes = ", ".join(NAME.sub(r"&\g<0>", axis) for axis in tensor.axes)
        yield f'      {{"{tensor.name}", {{{axes}}}}},'
    yield "  });"
    yield from (f"  {t.name} = call_.input{_accessor(t)}({i});" for i, t in enumerate(op.input_tensors))
    yield "}"

    yield "void prepare() {}"


def _allocation(op: CustomOp) -> Iterator[str]:
    """A kernel that forgets its outputs gets them anyway, or, if it has sizes to find, is not run."""
    if op.found_sizes:
        wanted = f"allocate_outputs(call, {', '.join(op.found_sizes)})"
        yield "template <class Call_>"
        yield f'void before_run(Call_&) {{ gf::require_allocation<{op.name}, Call_>("{wanted}"); }}'
        yield "template <class Call_>"
        yield f"void allocate_outputs(Call_& call_, {', '.join(f'int64_t {n}' for n in op.found_sizes)}) {{"
        yield f"  gf::Use<{op.name}, Call_>::note();"
    else:
        yield "void before_run(Call& call_) { allocate_outputs(call_); }"
        yield "void allocate_outputs(Call& call_) {"
    for index, tensor in enumerate(op.output_tensors):
        shape = ", ".join(NAME.sub(r"int64_t{\g<0>}", axis) if " " in axis else axis for axis in tensor.axes)
        is_dependent = op.found_sizes and tensor.dtypes != _STRING
        allocate = f"{'template ' if is_dependent else ''}declared_output{_accessor(tensor)}"
        yield f'  {tensor.name} = call_.{allocate}({index}, "{tensor.name}", {{{shape}}});'
    yield "}"


def _accessor(tensor: Tensor) -> str:
    return "_strings" if tensor.dtypes == _STRING else f"<{_type(tensor)}>"


def _type(tensor: Tensor) -> str:
    return "T" if len(tensor.dtypes) > 1 else CPP_TYPES[tensor.dtypes[0]]
