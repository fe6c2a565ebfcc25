"""Test a built op: python -m graphferry.cli.op.testing FOLDER. A kernel may crash, so this is a process."""

import importlib
import runpy
import sys
import traceback
from pathlib import Path

from onnx import helper

from graphferry.cli.op.compiling import LIBRARY
from graphferry.custom_ops.catalog import OPS, OUR_OPS
from graphferry.custom_ops.declaration import DOMAIN_VERSION, CustomOp
from graphferry.errors import GraphferryError
from graphferry.ir.onnx import custom, runtime
from graphferry.ir.types import Type, as_dtype
from graphferry.runtime.errors import RuntimeFailure


def require_kernels(op: CustomOp, library: Path) -> None:
    """Load the op without its body, which would pass the tests in the place of a missing kernel."""
    node = helper.make_node(op.name, list(op.inputs), list(op.outputs), domain=op.domain)
    node.attribute.extend(custom.attribute_protos(op, custom.typed_attributes(op, {})))
    for choice in op.dtype_choices or [""]:
        types = [Type(as_dtype(tensor.dtype_given(choice))) for tensor in op.input_tensors]
        try:
            runtime.inferred_types(node, DOMAIN_VERSION, types, [library])
        except RuntimeFailure as error:
            raise GraphferryError(
                f"{library} cannot run {op.name}{choice and f' on {choice}'}. It needs a gf::Registration of "
                f"the op, and one file that includes graphferry/entry_point.h. ({error})"
            ) from None


def run_tests(file: Path) -> int:
    """Call the file's functions whose names start with `test`, and return how many failed."""
    failures = 0
    for name, test in runpy.run_path(str(file)).items():
        if name.startswith("test") and callable(test):
            print(f"{file.name}: {name} ...", end=" ", flush=True)
            try:
                test()
            except Exception:
                failures += 1
                print("FAILED", flush=True)
                traceback.print_exc()
            else:
                print("passed")
    return failures


def main(folder: Path) -> None:
    sys.dont_write_bytecode = True  # which would miss an edit of the same size in the same second
    sys.path.insert(0, str(folder))
    importlib.import_module("plugin")
    for op in OPS.values():
        if op is not OUR_OPS.get(op.name) and not op.python:
            require_kernels(op, folder / LIBRARY)
    files = sorted(folder.glob("test*.py"))
    if not files:
        print("There is no test*.py, so the kernels were loaded but not run.")
    sys.exit(sum(map(run_tests, files)) > 0)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).absolute())
    except GraphferryError as error:
        sys.exit(str(error))
