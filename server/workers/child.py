"""Inside a worker: a thread for each link answers the front's requests, and the main thread takes orders."""

import contextlib
import ctypes
import logging
import logging.handlers
import os
import pickle
import resource
import signal
import socket
import threading
import traceback
import weakref
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.plugin_loading import load_plugins
from graphferry.runtime.errors import is_out_of_memory
from graphferry.runtime.runner import Interrupt
from graphferry.server.core.batch import Output, Shape
from graphferry.server.core.signature import Signature
from graphferry.server.process import keep_freed_memory, release_freed_memory, share_one_heap
from graphferry.server.workers.link import Link, Span, lay_out
from graphferry.server.workers.model import Model
from graphferry.server.workers.recipe import Recipe
from graphferry.server.workers.warmup import warm_up

_PR_SET_PDEATHSIG = 1

_models: dict[int, Model] = {}  # by the front's key
_records: SimpleQueue[logging.LogRecord] = SimpleQueue()  # which go to the front's log with the next reply


def main(control: socket.socket, parent: int, plugins: Sequence[str]) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        return
    # A SIGTERM to the whole group thus ends the workers too. The drain goes on in their replacements.
    for number in (signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    # A caller who can crash a model must not be able to fill the disk with its core.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    keep_freed_memory()
    share_one_heap()
    logging.basicConfig(handlers=[logging.handlers.QueueHandler(_records)], format="%(message)s")
    logging.captureWarnings(True)
    logging.getLogger("graphferry").setLevel(logging.INFO)
    load_plugins(plugins)

    handlers: weakref.WeakValueDictionary[int, Handler] = weakref.WeakValueDictionary()
    while True:
        message, descriptors, _, _ = socket.recv_fds(control, 256, 2)
        if not message:
            return
        match pickle.loads(message):
            case "link", number:
                link = Link(socket.socket(fileno=descriptors[0]), descriptors[1])
                handlers[number] = handler = Handler(link)
                threading.Thread(target=handler.serve, daemon=True).start()
            case "interrupt", number, turn if found := handlers.get(number):
                found.interrupt(turn)


class Handler:
    """A request is the name of one of these methods, and its arguments."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._current = (0, Interrupt())  # the turn that runs, and how to stop it
        self._interrupted_turn = 0
        self._undelivered: list[tuple[Span, Output]] = []

    def serve(self) -> None:
        try:
            while True:
                self._link.send(self._reply(*self._link.receive()))
        except ConnectionError:
            self._link.close()
        except BaseException:  # the front would wait for this thread for ever
            try:
                traceback.print_exc()
            finally:
                os._exit(1)

    def interrupt(self, turn: int) -> None:
        """The order comes by another socket than the run, and so may come first."""
        self._interrupted_turn = turn
        current_turn, interrupt = self._current
        if turn == current_turn:
            interrupt.set()

    def call(self, pickled: bytes) -> Any:
        function, arguments = pickle.loads(pickled)  # which may import, and so may fail
        return function(*arguments)

    def open(self, key: int, recipe: Recipe) -> tuple[Recipe, Signature]:
        model = _models[key] = Model(recipe)
        return model.recipe, model.signature

    def warm_up(self, key: int) -> None:
        warm_up(_models[key])

    def open_other_threads(self, key: int) -> None:
        if model := _models.get(key):
            model.open_other_threads()

    def use_other_threads(self, key: int) -> None:
        if model := _models.get(key):
            model.use_other_threads()

    def close(self, key: int) -> None:
        _models.pop(key, None)
        self.trim()

    def trim(self) -> None:
        release_freed_memory()

    def run(
        self,
        turn: int,
        key: int,
        memory_size: int,
        inputs: list[tuple[str, Shape, Span]],
        inputs_end: int,
        output_names: list[str],
        rows: list[int],
        has_all_cores: bool,
    ) -> tuple[list[tuple[Shape, Span, Sequence[int]]], int, int, int]:
        """Return the outputs' places, their end and the run's times. Any too large await `deliver`."""
        interrupt = Interrupt()
        self._current = (turn, interrupt)
        if self._interrupted_turn == turn:
            interrupt.set()
        self._link.map(memory_size)
        memory = self._link.memory
        contents = [(name, shape, memory[start:end]) for name, shape, (start, end) in inputs]
        outputs, fed_ns, ran_ns = _models[key].run(contents, output_names, rows, has_all_cores, interrupt)

        # They go after the inputs, since an output may be a view of one.
        spans, end = lay_out([len(raw) for _, raw, _ in outputs], inputs_end)
        self._undelivered = list(zip(spans, outputs, strict=True))
        described = [(shape, span, shares) for span, (shape, _, shares) in self._undelivered]
        if end <= memory_size:
            self.deliver(memory_size)
        return described, end, fed_ns, ran_ns

    def deliver(self, memory_size: int) -> None:
        self._link.map(memory_size)
        for (start, _), (_, raw, _) in self._undelivered:
            self._link.write(start, [raw])
        self.discard()

    def discard(self) -> None:
        self._undelivered = []

    def _reply(self, method: str, *arguments: Any) -> tuple[Any, Exception | None, list[logging.LogRecord]]:
        result = failure = None
        try:
            result = getattr(self, method)(*arguments)
        except Exception as error:
            failure = _portable(error)
        records = []
        while not _records.empty():
            with contextlib.suppress(Empty):  # another thread was quicker
                records.append(_records.get_nowait())
        return result, failure, records


def _portable(error: Exception) -> Exception:
    """Return a copy of an error that the front can unpickle. Any lack of memory becomes a `MemoryError`."""
    if is_out_of_memory(error):
        return MemoryError(str(error))
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:  # its class takes other arguments than it keeps
        copy = (GraphferryError if isinstance(error, GraphferryError) else RuntimeError)(str(error))
    if not isinstance(error, GraphferryError):
        copy.add_note("".join(["In a worker:\n", *traceback.format_tb(error.__traceback__)]))
    return copy
