"""Opening the graphs of one version: the first for good, and the others when they are called."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from grpc import StatusCode

from graphferry.custom_ops import with_our_library
from graphferry.errors import GraphferryError
from graphferry.runtime.cuda import contexts, memory
from graphferry.runtime.options import Options
from graphferry.runtime.shelf import Shelf
from graphferry.runtime.tuning import limits
from graphferry.server.core.batch import Backend, Shape
from graphferry.server.core.servable import cannot_be_served
from graphferry.server.core.signature import Signature
from graphferry.server.core.status import StatusError, stopping
from graphferry.server.repository.kept_files import has_room_to_keep
from graphferry.server.repository.prepare import Prepared
from graphferry.server.repository.reasons import without_paths
from graphferry.server.repository.retrying import may_pass
from graphferry.server.settings import Settings
from graphferry.server.workers.deferred import DeferredModel
from graphferry.server.workers.hosted import HostedModel
from graphferry.server.workers.pool import Pool
from graphferry.server.workers.recipe import LONGEST_WARM_UP_S, Recipe, Tuning
from graphferry.server.workers.replicas import Replicas
from graphferry.server.workers.signatures import signature_of
from graphferry.server.workers.worker import WorkerDied

if TYPE_CHECKING:
    from graphferry.server.workers.local import LocalModel

log = logging.getLogger(__name__)

Check = Callable[[Signature], None]

_FEW_MODELS = 16  # more would keep too many idle threads, if each had one for every core
_MAY_OPEN_TWICE = 1 / 16  # of the memory budget, as the size of a model's files
_MOST_COPIED_BYTES = 32 << 20  # of weights, by all further graphs of a version together

_late_trials = threading.Semaphore(4)  # each takes a worker, and any caller can ask for one


@dataclass(frozen=True)
class Host:
    """What all versions are opened on."""

    settings: Settings
    pool: Pool
    memory_bytes: int
    cores: int

    def threads(self, size: int, model_count: int) -> tuple[int, int | None]:
        """Return a model's threads, and those of its second opening, if it may have one."""
        if self.settings.threads or self.cores == 1:
            return self.settings.threads or 1, None
        if size > self.memory_bytes * _MAY_OPEN_TWICE:
            return self.cores, None
        return (self.cores, 1) if model_count <= _FEW_MODELS else (1, self.cores)


@dataclass(frozen=True)
class Opener:
    """A graph goes by its number in the outline."""

    host: Host
    name: str
    version: str
    prepared: Prepared
    model_count: int  # in the repository
    cards: Mapping[int, int]  # the instances on each; none for the CPU
    captures_graphs: bool | None

    def first(
        self, graph: int, check: Check, batch_sizes: tuple[int, ...], stated_shapes: Mapping[str, Shape]
    ) -> tuple[Backend, Recipe]:
        """Open and warm up the graph that runs at full speed."""
        recipe = self._recipe(graph, self.model_count).with_batch_sizes(batch_sizes)
        recipe = replace(recipe, samples_file=self.prepared.samples_file, stated_shapes=stated_shapes)
        problem = None
        if self.cards:
            try:
                return self._open_on_cards(recipe, check)
            except GraphferryError as error:
                was_cut_short = isinstance(error, WorkerDied) and error.may_pass
                if self.host.settings.device == "cuda" or was_cut_short:
                    raise
                problem = str(error)
        with ExitStack() as folders:
            model = self._open(replace(recipe, tuning=self._tuning(recipe, folders)), check)
            if model.recipe.tuning:
                self.prepared.lease.enter_context(folders.pop_all())
        if problem:  # Only now is it known that the fault was not the model's own.
            log.warning("using the CPU for %s: %s", recipe, problem)
        return model, model.recipe

    def deferred(
        self,
        graph: int,
        signature_name: str,
        first: Recipe,
        batch_sizes: tuple[int, ...],
        *,
        is_lenient: bool,
    ) -> Backend:
        """Leave a further graph alone until it is called."""
        outline = self.prepared.outline.graph(graph)
        if outline.interface is None:
            raise GraphferryError("its graph is not one that graphferry has exported")
        recipe = self._further_recipe(graph, signature_name, first).with_batch_sizes(batch_sizes)
        if is_lenient:  # Nobody knows on what shapes to warm it up.
            recipe = replace(recipe, warm_up_seconds=0)
        return DeferredModel(
            signature_of(outline.interface, outline.traits), partial(self._open_late, recipe)
        )

    def _recipe(self, graph: int, model_count: int) -> Recipe:
        settings, prepared = self.host.settings, self.prepared
        file = prepared.outline.file_of(graph, prepared.model_file)
        size = file.stat().st_size + self._external_bytes(graph)
        threads, other_threads = self.host.threads(size, model_count)
        if self._is_local:  # its files may not be kept
            other_threads = None
        options = Options(
            threads=threads,
            spins=other_threads is not None,  # only then are the threads left to runs that have every core
            has_arena=self._is_local,
            libraries=with_our_library(settings.op_libraries),
            merge_repeated_nodes=True,  # the file may be anyone's
        )
        traits = self.prepared.outline.graph(graph).traits
        warm_up_seconds = min(settings.run_seconds or LONGEST_WARM_UP_S, LONGEST_WARM_UP_S)
        return Recipe(
            self.name, self.version, file, size, traits, None, options, other_threads, warm_up_seconds, graph
        )

    def _tuning(self, recipe: Recipe, folders: ExitStack) -> Tuning | None:
        settings = self.host.settings
        if not settings.tuning or recipe.size < limits.MIN_BYTES:
            return None
        shelf = Shelf(settings.cache_dir.absolute(), settings.cache_bytes) if settings.cache_dir else None
        if recipe.size * limits.MEMORY_FACTOR > self.host.memory_bytes / 2:
            log.info("%s is not tuned, since --memory-bytes has no room to spare", recipe)
            return None
        with suppress(OSError):
            if has_room_to_keep(2 * recipe.size):
                return Tuning(folders.enter_context(self.prepared.workspace.folder()), shelf)
        log.info("%s is not tuned, since TMPDIR has no room to spare", recipe)
        return None

    def _further_recipe(self, graph: int, signature_name: str, first: Recipe) -> Recipe:
        count = len(self.prepared.outline.further)
        recipe = self._recipe(graph, self.model_count * (1 + count))
        weight_bytes = self._external_bytes(graph)
        device = first.options.device
        shares_weights = device == "cpu" and weight_bytes * count > _MOST_COPIED_BYTES
        return replace(
            recipe,
            options=replace(recipe.options, device=device, shares_weights=shares_weights),
            signature_name=signature_name,
            mapped_bytes=weight_bytes if shares_weights else 0,
        )

    def _external_bytes(self, graph: int) -> int:
        folder = self.prepared.model_file.parent
        return sum((folder / name).stat().st_size for name in self.prepared.outline.graph(graph).weight_files)

    @property
    def _is_local(self) -> bool:
        return self.host.pool.is_in_process or self.prepared.needs_this_process

    def _open(self, recipe: Recipe, check: Check) -> "HostedModel | LocalModel":
        if not self._is_local:
            return HostedModel(recipe, check, self.prepared.kept, self.host.pool)
        from graphferry.server.workers.local import LocalModel  # which imports onnxruntime

        return LocalModel(recipe, check, self.host.settings.run_seconds)

    def _open_on_cards(self, recipe: Recipe, check: Check) -> tuple[Backend, Recipe]:
        gpus = self.host.pool.gpus
        models = []
        with ExitStack() as on_failure:
            for card in self.cards:
                cuda = replace(
                    recipe.options.cuda,
                    card=card,
                    memory_bytes=gpus.budgets[card],
                    captures_graphs=self.captures_graphs,
                    subject=str(recipe),
                )
                options = replace(recipe.options, device="cuda", cuda=cuda)
                models.append(self._open(replace(recipe, options=options), check))
                on_failure.callback(models[-1].close)
                if self._is_local:  # A worker's reply would have said so.
                    contexts.check(card)
                    memory.require_room(card)
            on_failure.pop_all()
        gpus.has_local_models |= self._is_local
        instances: dict[Backend, int] = dict(zip(models, self.cards.values(), strict=True))
        return models[0] if len(models) == 1 else Replicas(instances), models[0].recipe

    def _open_late(self, recipe: Recipe) -> Backend:
        """Raises `StatusError`."""
        assert recipe.signature_name is not None
        try:
            with _late_trials, self.prepared.kept.lent(recipe.graph) as file:
                lent = replace(recipe, model_file=file)
                try:
                    if recipe.options.device == "cuda":
                        return self._open_on_cards(lent, accept_any)[0]
                    return self._open(lent, accept_any)
                except GraphferryError as error:
                    if may_pass(error):
                        raise
                    reason = without_paths(str(error), file.parent)
                finally:
                    self.host.pool.end_errands()  # the worker that tried it
        except (GraphferryError, OSError, MemoryError) as error:
            if self.host.pool.stopped.is_set():
                raise stopping() from None
            log.error("cannot open %s: %s", recipe, error)
            message = f"{recipe} cannot be opened now; see the server's log"
            raise StatusError(StatusCode.UNAVAILABLE, message) from None
        log.error("cannot open %s: %s", recipe, reason)
        raise cannot_be_served(self.name, recipe.signature_name, reason)


def accept_any(signature: Signature) -> None:
    """config.pbtxt describes only the default signature."""
