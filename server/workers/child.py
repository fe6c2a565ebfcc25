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
from collections.abc import Callable, Sequence
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.plugin_loading import load_plugins
from graphferry.runtime.cuda import contexts, driver, memory, readiness
from graphferry.runtime.cuda.cards import Survey
from graphferry.runtime.errors import CudaUnavailable, is_out_of_memory, may_hide_lack_of_memory
from graphferry.runtime.runner import Interrupt
from graphferry.server.core.datatypes import Array
from graphferry.server.core.signature import Signature
from graphferry.server.workers import heap
from graphferry.server.workers.card_warmup import warm_up_card
from graphferry.server.workers.link import Link, Placed
from graphferry.server.workers.model import Model, OutputParts
from graphferry.server.workers.recipe import Recipe
from graphferry.server.workers.tuning import Opening
from graphferry.server.workers.warmup import warm_up

Reply = tuple[Any, Exception | None, list[logging.LogRecord], dict[int, int]]  # last, the bytes on each card

_PR_SET_PDEATHSIG = 1

_models: dict[int, Model] = {}  # by the front's key
_undecided: dict[int, Opening] = {}  # those of them that may yet be tuned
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
    heap.set_up()
    logging.basicConfig(handlers=[logging.handlers.QueueHandler(_records)], format="%(message)s")
    logging.captureWarnings(True)
    logging.getLogger("graphferry").setLevel(logging.INFO)
    load_plugins(plugins)

    handlers: dict[int, Handler] = {}  # by the link's number

    def serve(number: int) -> None:
        handlers[number].serve()
        handlers.pop(number).link.close()

    def let_go_of_the_pipes() -> None:
        """If a kernel forks, the front must still see them close when this process dies."""
        while handlers:
            os.close(handlers.popitem()[1].link.outgoing)

    os.register_at_fork(after_in_child=let_go_of_the_pipes)
    while True:
        message, descriptors, _, _ = socket.recv_fds(control, 256, 3)
        if not message:
            return
        match pickle.loads(message):
            case "link", number:
                handlers[number] = Handler(*descriptors)
                threading.Thread(target=serve, args=[number], daemon=True).start()
            case "interrupt", number, turn if handler := handlers.get(number):
                handler.interrupt(turn)


class Handler:
    """A request is the name of one of these methods, and its arguments."""

    def __init__(self, incoming: int, outgoing: int, memory_file: int) -> None:
        self.link = Link(incoming, outgoing, memory_file)
        for descriptor in (incoming, outgoing, memory_file):
            os.set_inheritable(descriptor, False)
        self._lock = threading.Lock()  # guards the next three
        self._turn = self._interrupted_turn = 0
        self._interrupt = Interrupt()  # which serves one run after another, until it is set
        self._views: tuple[object, dict[str, Array]] = (None, {})  # the last run's layout, and its feeds
        self._undelivered: tuple[list[OutputParts], int] = ([], 0)

    def serve(self) -> None:
        try:
            while True:
                self.link.send(self._reply(self.link.receive()))
        except ConnectionError:
            return
        except BaseException:  # the front would wait for this thread for ever
            try:
                traceback.print_exc()
            finally:
                os._exit(1)

    def interrupt(self, turn: int) -> None:
        """The order comes by another way than the run, and so may come first."""
        with self._lock:
            self._interrupted_turn = max(turn, self._interrupted_turn)
            if turn == self._turn:
                self._interrupt.set()

    def call(self, pickled: bytes) -> Any:
        function, arguments = pickle.loads(pickled)  # which may import, and so may fail
        return function(*arguments)

    def survey(self, libraries: tuple[Path, ...]) -> Survey:
        return readiness.survey(libraries)

    def open(self, key: int, recipe: Recipe) -> tuple[Recipe, Signature]:
        opening = Opening(recipe)
        _models[key] = opening.model
        if opening.recipe.is_undecided:
            _undecided[key] = opening
        return opening.recipe, opening.model.signature

    def tune(self, key: int) -> Recipe:
        opening = _undecided.pop(key)
        opening.tune()
        _models[key] = opening.model
        return opening.recipe

    def warm_up(self, key: int) -> None:
        warm_up(_models[key])

    def warm_up_card(self, key: int) -> Recipe:
        model = _models[key]
        warm_up_card(model)
        memory.require_room(model.recipe.options.cuda.card)
        return model.recipe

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
        heap.trim()
        for card in list(contexts.cards):
            with contexts.watched(card):
                driver.use_card(card)
                memory.keep_to_budget(card)

    def run(
        self,
        turn: int,
        key: int,
        memory_size: int,
        inputs: list[Placed[str]],
        inputs_end: int,
        output_names: list[str],
        rows: list[int],
        has_all_cores: bool,
    ) -> tuple[list[Placed[Sequence[int]]], int, int, int]:
        """Return the outputs' places, their end and the run's times. Any too large await `deliver`."""
        with self._lock:
            self._turn = turn
            if turn == self._interrupted_turn:
                self._interrupt.set()
            elif self._interrupt.is_set:
                self._interrupt = Interrupt()
        link = self.link
        if memory_size != len(link.memory):
            link.map(memory_size)
        model = _models[key]
        layout = (key, memory_size, inputs)
        last_layout, feeds = self._views
        if layout != last_layout:
            feeds = model.feeds(link.read(inputs))
            # Views show whatever is there now. But strings are copies, and booleans have to be checked.
            self._views = (
                (layout, feeds) if all(x.dtype.kind in "iuf" for x in feeds.values()) else (None, {})
            )
        outputs, fed_ns, ran_ns = model.run(feeds, output_names, rows, has_all_cores, self._interrupt)
        placed, end = link.write(outputs, inputs_end)  # after the inputs, of which one may be a view
        if end > memory_size:
            self._undelivered = (outputs, inputs_end)
        return placed, end, fed_ns, ran_ns

    def deliver(self, memory_size: int) -> None:
        try:
            self.link.map(memory_size)
            self.link.write(*self._undelivered)
        finally:
            self.discard()

    def discard(self) -> None:
        self._undelivered = ([], 0)

    def _reply(self, request: tuple[Any, ...]) -> Reply:
        result = failure = None
        try:
            result = self._outcome(getattr(self, request[0]), request[1:])
        except Exception as error:
            failure = _portable(error)
        failure = contexts.loss() or failure  # also if something has forgiven it
        records = []
        while not _records.empty():
            with contextlib.suppress(Empty):  # another thread was quicker
                records.append(_records.get_nowait())
        return result, failure, records, memory.held.copy()

    def _outcome(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            return method(*arguments)
        except Exception as error:
            if not contexts.cards or not is_out_of_memory(error) or contexts.loss():
                raise
        return method(*arguments)  # The card's other models have now given back what they can.


def _portable(error: Exception) -> Exception:
    """Return a copy of an error that the front can unpickle. Any lack of memory becomes a `MemoryError`."""
    # With CUDA there is no limit that a grant could raise.
    if is_out_of_memory(error) and not (contexts.cards or isinstance(error, CudaUnavailable)):
        return MemoryError(str(error))
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:  # its class takes other arguments than it keeps
        copy = (GraphferryError if isinstance(error, GraphferryError) else RuntimeError)(str(error))
    if may_hide_lack_of_memory(error):
        vars(copy)["may_need_memory"] = True
    if not isinstance(error, GraphferryError):
        copy.add_note("".join(["In a worker:\n", *traceback.format_tb(error.__traceback__)]))
    return copy
