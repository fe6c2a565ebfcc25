"""Call a kernel that is written in Python, with odd inputs that keep to its declaration."""

import numpy as np

from graphferry.custom_ops import python_kernel
from graphferry.custom_ops.catalog import OPS
from support import mutation
from support.fuzzing.native_ops import spoilt

SIZES = (0, 1, 1, 2, 3, 3, 4, 17)
INTEGERS = [number for number in mutation.NUMBERS if abs(number) < 2**31]  # which an attribute can hold


def odd_attribute(random, default):
    match default:
        case bool():
            return random.random() < 0.5
        case int():
            return random.choice(INTEGERS)
        case float():
            return random.choice([0.0, -1.0, 1e30, float("inf")])
        case str():
            return random.choice(mutation.TEXTS)
    return tuple(random.choices(INTEGERS, k=random.choice((0, len(default), len(default), 5))))


def odd_tensor(random, shape, dtype, string):
    """Return small numbers, perhaps spoilt, or strings from the function `string`."""
    if dtype == "string":
        return np.fromiter((string(random) for _ in np.ndindex(*shape)), object).reshape(shape)
    x = np.random.default_rng(random.getrandbits(32)).integers(0, 9, shape).astype(dtype)
    return np.asarray(spoilt(random, x)) if random.random() < 0.4 else x


def call_oddly(random, name, string=None, **given):
    """`given` has some of the inputs and attributes. The others are drawn."""
    op = OPS[name]
    choice = random.choice(op.dtype_choices or [""])
    sizes = {axis: random.choice(SIZES) for axis in op.input_sizes}
    inputs = []
    for tensor in op.input_tensors:
        shape = [int(sizes.get(axis, axis)) for axis in tensor.axes]
        x = (
            given[tensor.name]
            if tensor.name in given
            else odd_tensor(random, shape, tensor.dtype_given(choice), string)
        )
        sizes |= dict(zip(tensor.axes, x.shape, strict=True))
        x.setflags(write=False)
        inputs.append(x)
    attributes = {key: given.get(key, default) for key, default in op.attributes.items()}
    for key, default in op.attributes.items():
        if key not in given and random.random() < (0.5 if isinstance(default, bool) else 0.1):
            attributes[key] = odd_attribute(random, default)
    return python_kernel.call(op, inputs, attributes, choice)
