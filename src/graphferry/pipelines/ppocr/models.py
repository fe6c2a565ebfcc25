"""What the three models of OCR must take and give."""

from __future__ import annotations

from graphferry.errors import GraphferryError
from graphferry.ir.variable import Variable
from graphferry.pipelines.parts import Part
from graphferry.pipelines.pictures import as_float32


def fixed_sizes(model: Part) -> tuple[int | None, int | None, int | None]:
    """Return the batch size, the height and the width of a model's input, where it allows only one."""
    shapes = [variable.shape or (None,) * 4 for variable in model.inputs.values()]
    if len(shapes) == 1 and len(shapes[0]) == 4:
        batch, channels, height, width = (size if isinstance(size, int) else None for size in shapes[0])
        if batch in (None, 1) and channels in (None, 3):
            return batch, height, width
    takes = ", ".join(str(variable.type) for variable in model.inputs.values())
    raise GraphferryError(f"{model.name} should take only pictures, [N, 3, height, width], but takes {takes}")


def only_output(
    model: Part, pictures: Variable, role: str, layout: str, shape: tuple[int | None, ...]
) -> Variable:
    """Run a model. `shape` has the sizes that its role calls for, and `layout` says them in words."""
    outputs = model.run(pictures)
    sizes = outputs[0].shape or ()
    fits = len(sizes) == len(shape) and all(
        wanted in (None, size) for wanted, size in zip(shape, sizes, strict=True)
    )
    if len(outputs) > 1 or not fits:
        gives = ", ".join(str(output.type) for output in outputs)
        raise GraphferryError(f"{model.name} is not {role}: it gives {gives}, and not one tensor {layout}")
    return as_float32(outputs[0])
