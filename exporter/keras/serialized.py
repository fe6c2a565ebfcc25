"""How Keras writes its objects in JSON: each as a `class_name` and a `config`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphferry.exporter.lowering import Emitter, Value

Config = Mapping[str, Any]

INPUT = "__input__"  # our own class name, for the operator's input whose position is the `config`
_KERAS_MODULE = re.compile(r"(keras|keras_core|tf_keras|tensorflow(\.python)?\.keras)(\..*)?")
_OP_LAMBDAS = ("TFOpLambda", "SlicingOpLambda")
# A file has the name of the innermost function that took the call, which differs between releases.
_SAME_IN_V1 = """boolean_mask convert_to_tensor expand_dims gather gather_nd math.argmax math.argmin
math.count_nonzero math.reduce_all math.reduce_any math.reduce_logsumexp math.reduce_max math.reduce_mean
math.reduce_min math.reduce_prod math.reduce_sum math.scalar_mul nn.avg_pool nn.conv1d nn.conv2d
nn.conv2d_transpose nn.conv3d nn.crelu nn.depth_to_space nn.depthwise_conv2d
nn.embedding_lookup nn.log_softmax nn.max_pool nn.moments nn.separable_conv2d nn.softmax nn.space_to_depth
norm ones_like pad shape size squeeze transpose zeros_like"""
_TF_SYNONYMS = {f"compat.v1.{name}": name for name in _SAME_IN_V1.split()} | {
    "__operators__.add": "math.add",
    "compat.v1.batch_to_space_nd": "batch_to_space",
    **dict.fromkeys(["compat.v1.nn.convolution", "nn.convolution"], "nn.conv2d"),  # whose rule takes any rank
    "compat.v1.floor_div": "math.floordiv",
    "compat.v1.math.log_softmax": "nn.log_softmax",
    "compat.v1.math.softmax": "nn.softmax",
    "linalg.l2_normalize": "math.l2_normalize",
    "math.divide": "math.truediv",
    "math.log_softmax": "nn.log_softmax",
    "math.mod": "math.floormod",
    "math.softmax": "nn.softmax",
    "math.softsign": "nn.softsign",
    "nn.softplus": "math.softplus",
    "nn.swish": "nn.silu",
    "space_to_batch_nd": "space_to_batch",
}
_OLD_KEYWORDS = {
    **dict.fromkeys(["dim", "dimension", "reduction_indices", "squeeze_dims"], "axis"),
    **dict.fromkeys(["dilation_rate", "rate"], "dilations"),
    "filter": "filters",
    "keep_dims": "keepdims",
}


def release_of(version: str) -> tuple[int, ...]:
    """Return the major and the minor number."""
    return tuple(map(int, version.split(".")[:2]))


def type_of(serialized: Config) -> str:
    """Return the operator type of a layer. That of a user's own layer has a ">", where the file tells."""
    class_name, config = serialized["class_name"], serialized["config"]
    module = serialized.get("module", "keras")  # an .h5 file has none
    if not _KERAS_MODULE.fullmatch(module or ""):
        registered = serialized.get("registered_name") or class_name
        return registered if ">" in registered else f"Custom>{registered}"
    if class_name == "Lambda":
        return f"Lambda>{config['name']}"
    if class_name in _OP_LAMBDAS:
        return f"tf.{_TF_SYNONYMS.get(config['function'], config['function'])}"
    if class_name == "ClassMethod":
        return f"tf.{config['cls_symbol']}.{config['method_name']}"
    if class_name in ("InstanceMethod", "InstanceProperty"):
        return f"tf.Tensor.{config['attr_name']}"
    return f"ops.{class_name}" if ".ops." in module else str(class_name)


def settings_of(serialized: Config) -> dict[str, Any]:
    """Return a layer's config, with its dtype policy by name, and without any code."""
    config, op_type = serialized["config"], type_of(serialized)
    if op_type.startswith("tf."):
        return {}
    if op_type.startswith("Lambda>"):
        return {**(config.get("arguments") or {}), "dtype": _policy_name(config.get("dtype"))}
    if op_type.startswith("ops."):
        return dict(config)
    return {**config, "dtype": _policy_name(config.get("dtype"))}


def keywords_of(op_type: str, given: Config) -> dict[str, Any]:
    """Return a call's keyword arguments. Those of TensorFlow's functions get their newer names."""
    if not op_type.startswith("tf."):
        return dict(given)
    renamed = {new: given[old] for old, new in _OLD_KEYWORDS.items() if given.get(old) is not None}
    return {name: value for name, value in given.items() if name not in _OLD_KEYWORDS} | renamed


def _policy_name(policy: Any) -> str:
    if not isinstance(policy, Mapping):
        return str(policy or "float32")
    config = policy["config"]
    return str(config["name"] if "name" in config else f"{config['mode']}_from_{config['source_name']}")


def snake_case(class_name: str) -> str:
    """Return the name under which a .keras file keeps the weights of a layer of this class."""
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", re.sub(r"\W", "", class_name)).lower()


def numbered(folder: str, layers: Sequence[Config]) -> dict[str, Config]:
    """Return a list's layers by their paths in a .keras file, which counts each class by itself."""
    counts: dict[str, int] = {}
    by_path = {}
    for layer in layers:
        name = snake_case(layer["class_name"])
        count = counts[name] = counts.get(name, -1) + 1
        by_path[f"{folder}/{name}_{count}" if count else f"{folder}/{name}"] = layer
    return by_path


def decoded(op: Emitter, value: Any, inputs: Sequence[Value] = ()) -> Any:
    """Return an argument as Python had it. A constant tensor is a `Value`, and a layer stays as it is."""
    match value:
        case list() | tuple():
            return [decoded(op, item, inputs) for item in value]
        case {"class_name": "__input__", "config": position}:
            return inputs[position]
        case {"class_name": "__tuple__", "config": {"value": items}} | {
            "class_name": "__tuple__" | "TensorShape",
            "items": items,
        }:
            return items and tuple(decoded(op, item, inputs) for item in items)
        case {"class_name": "__numpy__", "config": {"value": items, "dtype": str(dtype)}}:
            return np.array(items, _numpy_name(dtype))
        case {"class_name": "__tensor__", "config": {"value": items, "dtype": str(dtype)}}:
            return op.constant(np.array(items, _numpy_name(dtype)))
        case {"class_name": "__bytes__", "config": {"value": text}} | {
            "class_name": "__bytes__",
            "value": text,
        }:
            return text
        case {"class_name": "__ellipsis__"}:
            return ...
        case {"class_name": "__slice__", "config": bounds}:
            return slice(*(decoded(op, bounds[key], inputs) for key in ("start", "stop", "step")))
        case {"class_name": _}:
            return value
        case Mapping():
            return {key: decoded(op, item, inputs) for key, item in value.items()}
    return value


def _numpy_name(dtype: str) -> str:
    return "object" if dtype.startswith(("str", "bytes", "<U", "|S")) else dtype
