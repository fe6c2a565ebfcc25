"""What Keras does to masks around the call of any layer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from graphferry.exporter.keras import masks, precision
from graphferry.exporter.keras.masks import mask_of, with_mask
from graphferry.exporter.keras.serialized import Config
from graphferry.exporter.lowering import Value
from graphferry.ir.types import DType, is_float

CARRIED = "carried"  # the argument with a stateful layer's state, whose next value then precedes its outputs


def masks_of_call(version: tuple[int, ...], x: Any, args: Sequence[Any], settings: Config) -> dict[str, Any]:
    """Return the `mask` that a layer computes with, and the one that it may pass on."""
    own, given = mask_of(x[0] if isinstance(x, list) and x else x), settings.get("mask")
    if version < (3, 0):
        passed = given if "mask" in settings else own
        return {"mask": given if isinstance(x, list) else passed, "mask_to_pass": passed}
    # Keras 3 fills in `mask` only where one argument has tensors, so not beside an `initial_state`.
    others = [*args, *(value for name, value in settings.items() if name != CARRIED)]
    is_alone = sum(any(isinstance(leaf, Value) for leaf in flattened(each)) for each in others) == 1
    return {
        "mask": mask_of(x) if given is None and is_alone else given,
        "mask_to_pass": given if given is not None and masks.passes_given_mask(version) else own,
    }


def unmasked_unless(dtype: DType, nest: Any) -> Any:
    return precision.each_tensor(
        lambda x: with_mask(x, None) if is_float(x.dtype) and x.dtype != dtype else x, nest
    )


def as_new_tensors(results: Any, args: Sequence[Any]) -> Any:
    given = {id(x) for x in flattened(args)}
    return precision.each_tensor(lambda y: masks.as_result(y, is_argument=id(y) in given), results)


def with_first_masked(results: Any, mask: Any) -> Any:
    first = flattened(results)[0]
    if isinstance(first, Value) and isinstance(mask, Value) and mask_of(first) is None:
        masks.set_mask(first, mask)
    return results


def flattened(results: Any) -> list[Any]:
    if isinstance(results, Mapping):
        results = [results[key] for key in sorted(results)]
    if isinstance(results, list | tuple):
        return [leaf for item in results for leaf in flattened(item)]
    return [results]
