"""Ending a process that only serves: quietly at a signal, and in time whatever its threads are doing."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import psutil

from graphferry.scratch import clear_abandoned, clear_own

log = logging.getLogger(__name__)

_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_GRACE_S = 1  # after the calls' time is up, to tell their callers so


@contextmanager
def until_signalled(drain_seconds: float) -> Iterator[Callable[[], None]]:
    """Leave the block quietly at the first SIGTERM or SIGINT. Yields a function that waits for that.

    Later signals are ignored, so that they cannot cut the block's clean-up short. The process ends just after
    `drain_seconds` in any case.
    """
    signalled = False

    def on_signal(*_: object) -> None:
        nonlocal signalled
        if not signalled:
            signalled = True
            raise KeyboardInterrupt

    def wait() -> None:
        while not signalled:  # Python drops an exception that is raised inside a finalizer
            time.sleep(1)

    # A handler waits for the main thread, which may be in native code. The socket is written at once.
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    threading.Thread(
        target=_keep_time, args=[reader, writer, drain_seconds], name="exit", daemon=True
    ).start()
    with suppress(KeyboardInterrupt):
        for number in _SIGNALS:
            signal.signal(number, on_signal)
        try:
            yield wait
        except ImportError:  # what the interrupt becomes inside an extension module's import
            if not signalled:
                raise


def _exit_at_once() -> NoReturn:
    """End the process, with its children and scratch folders, and wait for none of its threads."""
    try:
        farewell = threading.Thread(target=log.warning, args=["out of time, so exiting now"], daemon=True)
        farewell.start()  # apart, since a log that nobody reads would block
        children = psutil.Process().children(recursive=True)
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        clear_own()
        psutil.wait_procs(children, timeout=0.3)
        clear_abandoned()  # the children's
        farewell.join(0.1)
    finally:
        os._exit(0)


def _keep_time(reader: socket.socket, writer: socket.socket, drain_seconds: float) -> None:
    with reader, writer:
        while reader.recv(1)[0] not in _SIGNALS:
            pass
        time.sleep(drain_seconds + _GRACE_S)
        _exit_at_once()
