"""Labels that travel with a tensor, so that an ensemble names classes as its member did in that run."""

from graphferry.server.core.contents import Raw, Tensor
from graphferry.server.core.signature import Labels, TensorSpec


class _Labelled(Tensor):
    labels: Labels


def labelled(shape: tuple[int, ...], raw: Raw, labels: Labels | None) -> Tensor:
    if labels is None:
        return Tensor(shape, raw)
    tensor = _Labelled(shape, raw)
    tensor.labels = labels
    return tensor


def labels_of(spec: TensorSpec, output: Tensor) -> Labels | None:
    """A model's own label file comes before that of its member."""
    return spec.labels or (output.labels if isinstance(output, _Labelled) else None)
