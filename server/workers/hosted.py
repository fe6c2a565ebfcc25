"""A model that runs in a worker, and outlives it."""

import contextlib
import itertools
import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from grpc import StatusCode

from graphferry.errors import GraphferryError
from graphferry.runtime.errors import RuntimeFailure
from graphferry.server.core.batch import Batch, RunAgain
from graphferry.server.core.signature import Signature
from graphferry.server.core.status import StatusError, overdue, stopping
from graphferry.server.workers import running
from graphferry.server.workers.crashes import Crashes, has_died_twice
from graphferry.server.workers.pool import Pool, Purpose
from graphferry.server.workers.recipe import Recipe
from graphferry.server.workers.worker import Worker, WorkerDied

log = logging.getLogger(__name__)

_OFTEN_S = 10  # between two runs that need a grant, for their worker to keep it
_LONGEST_REPLAY_S = 900  # of samples, whose runs have shorter limits that cannot end an operator
_LONGEST_TUNING_S = 120

_keys = itertools.count()


class Files(Protocol):
    def lent(self, graph: int) -> contextlib.AbstractContextManager[Path]:
        """Lend a graph's file. It is an error if that may now be another model's."""

    def has_changed(self) -> bool:
        """Whether the file that was last opened is gone, or may now be another model's."""


class HostedModel:
    """A `Backend`, and the pool's `Guest`."""

    def __init__(self, recipe: Recipe, check: Callable[[Signature], None], files: Files, pool: Pool) -> None:
        """Try a graph in a worker of its own, where a crash harms no other."""
        self.recipe = recipe
        self.files = files
        self._pool = pool
        self._key = next(_keys)
        self._crashes = Crashes()
        self._granted_at = -math.inf  # when a run last needed a grant
        self._opening = threading.Lock()
        self._worker: Worker | None = None
        self._has_both_thread_counts: Worker | None = None  # where it has
        self._is_closed = False
        self._warms_card = False  # only once that has done its trial worker no harm

        purpose: Purpose = "trial" if self.card is None else self.card
        worker = pool.borrow(purpose)
        try:
            self.recipe, signature = self._open(worker)
            self.signature: Signature = signature
            check(self.signature)
            if self._warm_up(worker) and self._tune(worker) and self._try_card(worker):
                if pool.adopt(worker, self):
                    self._worker = worker
                    return
                worker.call("close", self._key)
        except BaseException:
            worker.dismiss()
            raise
        pool.put_back(worker, purpose)
        if self.recipe.is_undecided:  # since the worker has died
            self.recipe = replace(self.recipe, tuning=None)
        with contextlib.suppress(WorkerDied):  # by another model's doing; its first call tries again
            self._worker = self._place()

    @property
    def card(self) -> int | None:
        options = self.recipe.options
        return options.cuda.card if options.device == "cuda" else None

    @property
    def is_suspect(self) -> bool:
        return self._crashes.are_recent

    @property
    def most_calls(self) -> int:
        return self._crashes.most_calls

    @property
    def batch_sizes(self) -> tuple[int, ...]:
        return self.recipe.batch_sizes

    def suspect(self) -> None:
        self._crashes.note()

    def restore(self, dead: Worker | None) -> None:
        if self._worker is dead:
            with contextlib.suppress(GraphferryError):  # its next call tries again
                self._home()

    def run(self, batch: Batch, own_worker: Worker | None = None) -> None:
        turn = None
        try:
            worker = own_worker or self._worker
            if worker is None or worker.has_ended:
                worker = self._home()
            may_open_again = self.recipe.other_threads and self._has_both_thread_counts is not worker
            if may_open_again and self.recipe.wants_other_threads(batch) and not own_worker:
                self._has_both_thread_counts = worker
                self._pool.threads.start(partial(self._open_other_threads, worker))
            has_slot = self._pool.slots.take(batch, worker, self)
            try:
                with worker.begin(self) as turn:
                    needed = running.run(turn, self._key, batch, self._pool.run_seconds)
            finally:
                if has_slot:
                    self._pool.slots.give_back()
        except (WorkerDied, StatusError) as failure:
            if self._pool.stopped.is_set():
                raise stopping() from None
            if turn and turn.is_overdue and not batch.is_abandoned:
                raise overdue(self._pool.run_seconds) from None
            if isinstance(failure, StatusError):
                raise
            verdict = self._crashes.verdict(batch, failure, has_run=turn is not None)
            needs_own_worker = not own_worker and not failure.may_pass and not batch.is_abandoned
            if isinstance(verdict, RunAgain) and needs_own_worker and has_died_twice(batch):
                self._run_alone(batch)
                return
            raise verdict from None
        self._crashes.note_success()
        if needed and needed in running.SHARES:
            if time.monotonic() < self._granted_at + _OFTEN_S:
                worker.allowance.widen(needed)
            self._granted_at = time.monotonic()

    def close(self) -> None:
        with self._opening:
            self._is_closed = True
            self._pool.stranded.discard(self)
            if self._worker:
                self._leave(self._worker)

    def _warm_up(self, worker: Worker) -> bool:
        """Return whether the worker lives. Made-up inputs that take too long say nothing against a model."""
        made_up_s = self.recipe.warm_up_seconds
        has_samples = self.recipe.samples_file is not None
        try:
            worker.load(
                "warm_up", self._key, subject=self, seconds=_LONGEST_REPLAY_S if has_samples else made_up_s
            )
        except WorkerDied as death:
            if has_samples or death.cause != "overdue":
                raise
            log.info("%s is not warmed up: that took more than %g s", self.recipe.subject, made_up_s)
            return False
        return True

    def _tune(self, worker: Worker) -> bool:
        """Return whether the worker lives. The plain model has passed its trial, whatever happens here."""
        try:
            if self.recipe.is_undecided:
                worker.allowance.add_threads(2 * (self.recipe.options.threads or 1))
                self.recipe = worker.load("tune", self._key, subject=self, seconds=_LONGEST_TUNING_S)
        except WorkerDied as death:
            if worker.is_dismissed:
                raise
            log.warning("%s keeps onnxruntime's kernels: while it was tuned, %s", self.recipe, death)
            self._crashes = Crashes()  # It is no suspect.
            return False
        return True

    def _try_card(self, worker: Worker) -> bool:
        """Return whether the worker lives. As with tuning, the model has passed its trial."""
        if self.card is None:
            return True
        try:
            self._warm_up_card(worker)
        except WorkerDied as death:
            if worker.is_dismissed or death.cause == "cuda":
                raise
            log.warning("%s is not warmed up on its GPU: %s", self.recipe, death)
            self._crashes = Crashes()
            return False
        self._warms_card = True
        return True

    def _warm_up_card(self, worker: Worker) -> None:
        recipe = worker.load("warm_up_card", self._key, subject=self, seconds=_LONGEST_TUNING_S)
        self.recipe = replace(recipe, tuning=None)

    def _run_alone(self, batch: Batch) -> None:
        """Run in a worker that holds nothing else, so that other models' crashes cannot end the run."""
        with contextlib.ExitStack() as stack:
            try:
                worker = stack.enter_context(self._pool.own_worker())
                self._open_again(worker)
            except (GraphferryError, OSError, MemoryError):
                raise RunAgain from None
            self.run(batch, worker)

    def _home(self) -> Worker:
        """Return a worker in which the model is open. Raises `WorkerDied` or `StatusError`."""
        with self._opening:
            if self._worker and not self._worker.has_ended:
                return self._worker
            if self._worker:
                self._worker.wait()  # until the pool has said who is a suspect
            self._worker = None
            if self._is_closed or self._pool.stopped.wait(self._crashes.pause_s):
                raise stopping()
            try:
                self._worker = self._place()
            except WorkerDied as death:
                if death.is_crash:
                    self._crashes.back_off()
                if death.cause == "cuda" and death.was_alone:
                    self._pool.stranded.add(self)
                raise
            except (GraphferryError, OSError, MemoryError) as error:
                self._crashes.back_off()
                if self.card is not None and isinstance(error, RuntimeFailure):
                    self._pool.stranded.add(self)
                if not self._pool.stopped.is_set():
                    log.error("cannot open %s again: %s", self.recipe, error)
                message = f"{self.recipe} cannot be opened again; see the server's log"
                raise StatusError(StatusCode.UNAVAILABLE, message) from None
            self._pool.stranded.discard(self)
            return self._worker

    def _place(self) -> Worker:
        worker = self._pool.place(self, is_apart=self.is_suspect)
        try:
            self._open_again(worker)
            if self._warms_card:
                self._warm_up_card(worker)
        except BaseException:
            self._leave(worker)
            raise
        return worker

    def _open_again(self, worker: Worker) -> None:
        with self.files.lent(self.recipe.graph) as model_file:
            self.recipe = replace(self.recipe, model_file=model_file)
            self._open(worker)

    def _open(self, worker: Worker) -> tuple[Recipe, Signature]:
        if self.card is not None:
            worker.allowance.stop_enforcing()
        worker.allowance.add_threads(self.recipe.options.threads or 1)
        worker.allowance.add_mapping(self.recipe.mapped_bytes)
        opened: tuple[Recipe, Signature] = worker.load("open", self._key, self.recipe, subject=self)
        return opened

    def _open_other_threads(self, worker: Worker) -> None:
        if not self.is_suspect and not self.files.has_changed():
            worker.allowance.add_threads(self.recipe.other_threads or 1)
            worker.allowance.add_mapping(self.recipe.mapped_bytes)
            with contextlib.suppress(GraphferryError, OSError, MemoryError):  # it runs as well without
                worker.load("open_other_threads", self._key, subject=self, shares=[1 / 2])
                if not self.files.has_changed():
                    worker.call("use_other_threads", self._key)

    def _leave(self, worker: Worker) -> None:
        if self._pool.leave(worker, self):
            with contextlib.suppress(WorkerDied, OSError):
                worker.call("close", self._key)
                worker.allowance.measure()
