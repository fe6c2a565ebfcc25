"""Which nodes stay on the host, and how onnxruntime is told."""

from graphferry.runtime.cuda.placement.annotations import CONFIG, annotate, annotated
from graphferry.runtime.cuda.placement.constants import fold_in_subgraphs
from graphferry.runtime.cuda.placement.copies import save_copies
from graphferry.runtime.cuda.placement.downloads import keep_waiting_on_host, order_downloads
from graphferry.runtime.cuda.placement.holding import hold_places
from graphferry.runtime.cuda.placement.marks import is_on_host, keep_on_host, release_from_host
from graphferry.runtime.cuda.placement.operands import reads_on_host, writes_on_host
from graphferry.runtime.cuda.placement.sequences import keep_sequences_together
from graphferry.runtime.cuda.placement.strings import keep_strings_on_host

__all__ = [
    "CONFIG",
    "annotate",
    "annotated",
    "fold_in_subgraphs",
    "hold_places",
    "is_on_host",
    "keep_on_host",
    "keep_sequences_together",
    "keep_strings_on_host",
    "keep_waiting_on_host",
    "order_downloads",
    "reads_on_host",
    "release_from_host",
    "save_copies",
    "writes_on_host",
]
