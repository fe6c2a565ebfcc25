"""`samples.npz`: inputs, and the answers that a model must give to them. The public names for it."""

from graphferry.samples.compare import difference
from graphferry.samples.file import FILE_NAME, FORMAT, MAX_BYTES, Run, Samples, read, write

__all__ = ["FILE_NAME", "FORMAT", "MAX_BYTES", "Run", "Samples", "difference", "read", "write"]
