"""Whether this process can still use CUDA.

Some errors, such as a kernel's illegal address, end a process's context. Every later call then fails too,
and only a new process gets another. The server's front reads this module, so it imports nothing large.
"""

import contextlib
from collections.abc import Iterator

from graphferry.runtime.cuda import memory
from graphferry.runtime.errors import DeviceLost, is_out_of_memory

cards: set[int] = set()  # on which this process has a context
_losses: list[str] = []


def loss() -> DeviceLost | None:
    """Return what `check` has found, if it ever has."""
    return DeviceLost(f"{_losses[0]}. Only a new process can use the GPU again") if _losses else None


def check(card: int) -> None:
    """Ask the device, since an error's words do not tell: a dead context makes any library fail anyhow."""
    if not _losses and card in cards:
        from graphferry.runtime.cuda import driver  # which imports onnxruntime

        if error := driver.lasting_error(card):
            _losses.append(f"the CUDA context on card {card} is lost ({error})")
    if lost := loss():
        raise lost from None


@contextlib.contextmanager
def watched(card: int) -> Iterator[None]:
    """Wrap an opening or a run. `DeviceLost` takes the place of any error that comes with a dead context."""
    try:
        yield
        memory.keep_to_budget(card, is_urgent=False)
    except Exception as error:
        check(card)
        if is_out_of_memory(error):  # What it did get would be lost to the other models.
            memory.give_back(card)
        raise
