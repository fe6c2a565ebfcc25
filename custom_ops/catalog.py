"""Every custom op, by name: ours, and those that plugins register."""

import dataclasses
import importlib
import pkgutil

from graphferry.custom_ops import ops
from graphferry.custom_ops.declaration import DOMAIN, CustomOp
from graphferry.errors import GraphferryError

_PYTHON_DOMAIN = f"{DOMAIN}.python"  # of a plugin's Python kernels that name none


def _declared() -> dict[str, CustomOp]:
    """Find the declarations in the modules of `ops/`."""
    names = (module.name for module in pkgutil.walk_packages(ops.__path__, f"{ops.__name__}."))
    modules = (importlib.import_module(name) for name in names)
    found = {op.name: op for module in modules for op in vars(module).values() if isinstance(op, CustomOp)}
    return dict(sorted(found.items()))


OUR_OPS = _declared()
OPS = dict(OUR_OPS)


def register(op: CustomOp) -> CustomOp:
    """Make a user's op known to the exporter, under a name and in a domain that are its own."""
    import onnx  # not at the top, since the server reads `OPS` and does without onnx

    # Our Python kernels came after the first plugins, whose names for the same jobs must keep working.
    earlier = OPS.get(op.name)
    is_free = earlier is None or (earlier.domain == DOMAIN and earlier.python)
    if not is_free or onnx.defs.has(op.name):
        raise GraphferryError(f"there is already an op named {op.name}: choose another name")
    if op.domain == DOMAIN and op.python:
        op = dataclasses.replace(op, domain=_PYTHON_DOMAIN)
    if op.domain == DOMAIN:
        raise GraphferryError(
            f"{op.name} needs a domain other than {DOMAIN!r}, such as domain='com.example': "
            "onnxruntime lets only one library of a session use each"
        )
    OPS[op.name] = op
    if op.python:
        from graphferry.custom_ops.python_bridge import offer_kernels  # which imports this module

        offer_kernels()
    return op
