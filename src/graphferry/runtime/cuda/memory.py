"""What this process's models hold on each card, and the budget that they share there.

onnxruntime limits one session's arena, and no sum of them. Nor can sessions share an arena: on a stream of
ours, a run's memory is free for others before its kernels have ended. So a session may take what was left
of the budget when it opened, and the sum is checked every second.

The server's front reads this module, so it imports nothing large.
"""

import contextlib
import ctypes
import re
import threading
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary, WeakMethod

import numpy as np

from graphferry.runtime.errors import OutOfMemory
from graphferry.runtime.options import CudaOptions

if TYPE_CHECKING:
    import onnxruntime as ort

_CHECK_S = 1
_LITTLE = 1 / 8  # of the budget: not worth taking from the models that have warmed it up
_MORE_THAN_ANY_CARD = 1 << 50
_AVAILABLE = re.compile(r"Available memory of (\d+) is smaller")


Guard = Callable[[], contextlib.AbstractContextManager[object]]


class _Arena(NamedTuple):
    card: int
    limit: int
    has_graphs: bool  # which keep its addresses
    without_graphs: Callable[[], Guard | None] = lambda: None
    last_bytes: int = 0  # of one that has graphs


held: dict[int, int] = {}  # by card, when last measured
_budgets: dict[int, int] = {}
_checked_at: dict[int, float] = {}
_lock = threading.Lock()  # guards the next two
_arenas: "WeakKeyDictionary[ort.InferenceSession, _Arena]" = WeakKeyDictionary()
_buffers: WeakKeyDictionary[object, tuple[int, int]] = WeakKeyDictionary()  # their cards and sizes


def arena_options(options: CudaOptions) -> dict[str, str]:
    """Return the provider's options for a session that is about to open."""
    card, budget = options.card, options.memory_bytes
    limit = _MORE_THAN_ANY_CARD // 2
    if budget:
        _budgets[card] = budget
        if measure(card) > budget * _LITTLE:
            give_back(card)
        limit = min(limit, max(1, budget - held[card]))
    # By default an arena doubles, and then has no whole region to give back.
    return {"gpu_mem_limit": str(limit), "arena_extend_strategy": "kSameAsRequested"}


def count_session(session: "ort.InferenceSession", provider_options: Mapping[str, str]) -> None:
    card, limit = (int(provider_options[name]) for name in ("device_id", "gpu_mem_limit"))
    with _lock:
        _arenas[session] = _Arena(card, limit, has_graphs="user_compute_stream" in provider_options)


def allow_shrinking(session: "ort.InferenceSession", without_graphs: Guard) -> None:
    """`without_graphs` is a method that forgets the session's graphs, and holds its runs back for a block."""
    with _lock:
        _arenas[session] = _arenas[session]._replace(without_graphs=WeakMethod(without_graphs))


def remeasure(session: "ort.InferenceSession") -> None:
    """Call this while a session with graphs cannot run: asking it uses the handles of its one stream."""
    size = _ask(session, _arenas[session])
    with _lock:
        _arenas[session] = _arenas[session]._replace(last_bytes=size)


def count_buffer(owner: object, card: int, size: int) -> None:
    """Count memory that is about to be allocated, for as long as `owner` lives. Raises `OutOfMemory`."""
    if card in _budgets:
        _refuse_past_budget(card, measure(card) + size)
        with _lock:
            _buffers[owner] = (card, size)


def require_room(card: int) -> None:
    """Raise `OutOfMemory` if the models hold too much, even with all given back that can be."""
    if card in _budgets and measure(card) > _budgets[card]:
        give_back(card)
        _refuse_past_budget(card, held[card])


def keep_to_budget(card: int, *, is_urgent: bool = True) -> None:
    """Bring the sum back under the budget, if runs have taken it past."""
    now = time.monotonic()
    if is_urgent or now > _checked_at.get(card, 0) + _CHECK_S:
        _checked_at[card] = now
        with contextlib.suppress(OutOfMemory):  # The rest is in use.
            require_room(card)


def measure(card: int) -> int:
    with _lock:
        in_buffers = sum(size for where, size in _buffers.values() if where == card)
    held[card] = total = in_buffers + sum(_bytes_of(session, arena) for session, arena in _on(card))
    return total


def give_back(card: int) -> None:
    """Free what the arenas keep for later runs. That happens only at a run's end, so start and stop one."""
    import onnxruntime as ort

    from graphferry.runtime.cuda import driver

    driver.use_card(card)
    ending = ort.RunOptions()
    ending.terminate = True
    ending.add_run_config_entry("memory.enable_memory_arena_shrinkage", f"gpu:{card}")
    for session, arena in _on(card):
        guard = arena.without_graphs() if arena.has_graphs else contextlib.nullcontext
        if guard and (not arena.has_graphs or _bytes_of(session, arena) > _budgets.get(card, 0) * _LITTLE):
            with guard(), contextlib.suppress(Exception):  # onnxruntime's errors share no other base
                session._sess.run([session.get_outputs()[0].name], {}, ending)
    measure(card)


def _refuse_past_budget(card: int, needed: int) -> None:
    if needed > (budget := _budgets[card]):
        raise OutOfMemory(
            f"the models on card {card} need {needed} bytes, and may have {budget} (--gpu-memory-bytes)"
        )


def _on(card: int) -> list[tuple["ort.InferenceSession", _Arena]]:
    with _lock:
        return [(session, arena) for session, arena in _arenas.items() if arena.card == card]


def _bytes_of(session: "ort.InferenceSession", arena: _Arena) -> int:
    return arena.last_bytes if arena.has_graphs else _ask(session, arena)


def _ask(session: "ort.InferenceSession", arena: _Arena) -> int:
    """onnxruntime tells what an arena has left only as it refuses a tensor, so offer a huge one."""
    for value, place in zip(session.get_inputs(), session.get_input_memory_infos(), strict=False):
        if place.name == "Cuda":
            never_read = ctypes.addressof(ctypes.c_byte())
            try:
                session.io_binding().bind_input(
                    value.name, "cpu", 0, np.uint8, [_MORE_THAN_ANY_CARD], never_read
                )
            except RuntimeError as refusal:
                if available := _AVAILABLE.search(str(refusal)):
                    return arena.limit - int(available[1])
    return 0
