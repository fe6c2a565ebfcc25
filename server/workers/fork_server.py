"""The process that workers are forked from.

It has imported onnxruntime and started no thread, so a worker starts in milliseconds. The front cannot be
forked, since it has threads, and `multiprocessing` would import the caller's script again.
"""

import contextlib
import errno
import gc
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from graphferry.errors import GraphferryError
from graphferry.server.workers import heap

_TRIES = 3


class Forked(NamedTuple):
    pid: int
    control: socket.socket
    exit_codes: BinaryIO  # gets one line when the worker ends, or none if the fork server does


class ForkServer:
    """The front's side. If the process dies, so do its workers, and the next fork starts another."""

    def __init__(self, plugins: Sequence[str]) -> None:
        self._plugins = plugins
        self._lock = threading.Lock()
        self._is_closed = False
        self._start()

    def fork(self) -> Forked:
        with self._lock:
            for _ in range(_TRIES):
                if self._is_closed:
                    raise GraphferryError("the server is stopping")
                if forked := self._try_to_fork():
                    return forked
                self._stop()
                if not self._is_closed:
                    self._start()
        raise OSError(errno.EAGAIN, "no worker process can be started")

    def resume(self) -> None:
        """Undo any SIGSTOP, which would hold up every fork, and the news of every death."""
        self._process.send_signal(signal.SIGCONT)

    def close(self) -> None:
        self._is_closed = True
        self._process.kill()  # which ends a wait for a fork
        with self._lock:
            self._stop()

    def _start(self) -> None:
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        command = [sys.executable, "-P", "-c", f"from {__name__} import main; main()", *self._plugins]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "GLIBC_TUNABLES": ":".join(filter(None, [heap.TUNABLES, os.environ.get("GLIBC_TUNABLES")])),
        }
        with theirs:
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), env=environment)

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._requests.close()

    def _try_to_fork(self) -> Forked | None:
        with contextlib.ExitStack() as on_failure:
            control, their_control = socket.socketpair(type=socket.SOCK_SEQPACKET)
            on_failure.enter_context(control)
            with their_control:
                reading, writing = os.pipe()
                reports = on_failure.enter_context(os.fdopen(reading, "rb"))
                with os.fdopen(writing, "wb"), contextlib.suppress(ConnectionError):
                    socket.send_fds(self._requests, [b"fork"], [their_control.fileno(), writing])
            if not (line := reports.readline()):
                return None
            if (pid := int(line)) < 0:
                raise OSError(-pid, f"no worker process can be started: {os.strerror(-pid)}")
            on_failure.pop_all()
            return Forked(pid, control, reports)


def main() -> None:
    """Fork a worker for each request on standard input, until the front closes that or dies."""
    for number in (signal.SIGINT, signal.SIGTERM):  # sent to the whole group, they must not cut a drain short
        signal.signal(number, signal.SIG_IGN)
    from graphferry.custom_ops import with_our_library
    from graphferry.server.workers import child

    with_our_library()  # loaded once, for all workers
    gc.freeze()  # or the collector would make each worker copy the pages that they share
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake)
    parent = os.getpid()
    reports: dict[int, int] = {}  # each worker's pipe, by its pid
    while True:
        if woken in select.select([requests.fileno(), woken], [], [])[0]:
            os.read(woken, 4096)
            _report_ended_workers(reports)
            continue
        message, descriptors, _, _ = socket.recv_fds(requests, 16, 2)
        if not message:
            os._exit(0)
        control, report = descriptors
        try:
            pid = os.fork()
        except OSError as error:
            pid = -(error.errno or 1)
        if pid == 0:
            try:
                signal.set_wakeup_fd(-1)
                for descriptor in (requests.detach(), woken, wake, report, *reports.values()):
                    os.close(descriptor)
                child.main(socket.socket(fileno=control), parent, plugins=sys.argv[1:])
            except BaseException:
                traceback.print_exc()
            os._exit(1)
        os.close(control)
        _report(report, pid)
        if pid > 0:
            reports[pid] = report
        else:
            os.close(report)


def _report_ended_workers(reports: dict[int, int]) -> None:
    while reports and (ended := os.waitpid(-1, os.WNOHANG))[0]:
        report = reports.pop(ended[0])
        _report(report, os.waitstatus_to_exitcode(ended[1]))
        os.close(report)


def _report(pipe: int, number: int) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(pipe, b"%d\n" % number)
