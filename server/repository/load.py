"""The second half of loading a version: open what `prepare` made, and give each signature a queue."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial

from graphferry.errors import GraphferryError
from graphferry.runtime.signature_index import Entry, SignatureIndex, is_callable
from graphferry.server.core.batch import Backend
from graphferry.server.core.batcher import Backlog, Batcher
from graphferry.server.core.cores import Cores
from graphferry.server.core.scheduler import Policy
from graphferry.server.core.servable import SERVING_DEFAULT, Servable
from graphferry.server.core.status import listing
from graphferry.server.machine import usable_cores
from graphferry.server.repository.batch_sizes import batch_sizes, preferred_sizes, stated_shapes
from graphferry.server.repository.config import Config
from graphferry.server.repository.instance_groups import instances_by_card
from graphferry.server.repository.layout import ONNX_FILE
from graphferry.server.repository.opener import Host, Opener, accept_any
from graphferry.server.repository.prepare import Prepared
from graphferry.server.repository.reasons import without_paths
from graphferry.server.repository.retrying import may_pass
from graphferry.server.settings import Settings
from graphferry.server.workers.pool import Pool
from graphferry.server.workers.recipe import Recipe

log = logging.getLogger(__name__)

DEFAULT_MAX_ROWS = 64

_ONE_GRAPH = SignatureIndex(SERVING_DEFAULT, {SERVING_DEFAULT: Entry(b"", ONNX_FILE)})


class Loader:
    """The models that one loader loads share the cores."""

    def __init__(self, settings: Settings, pool: Pool, memory_bytes: int) -> None:
        self._cores = Cores(usable_cores())
        self._host = Host(settings, pool, memory_bytes, self._cores.count)

    @property
    def is_live(self) -> bool:
        return self._host.pool.is_live

    def load(self, name: str, version: str, prepared: Prepared, config: Config, model_count: int) -> Servable:
        """`model_count` is how many models the repository has."""
        host = self._host
        cards = instances_by_card(name, config.message, host.settings.device, host.pool.gpus)
        opener = Opener(host, name, version, prepared, model_count, cards, config.captures_graphs)
        load = _Load(opener, config, self._cores)
        try:
            return load.servable()
        except BaseException:
            load.abandon()
            raise


class _Load:
    """One version on its way to a servable. Signatures that have one graph share its batcher."""

    def __init__(self, opener: Opener, config: Config, cores: Cores) -> None:
        self._started = time.monotonic()
        self._opener = opener
        self._config = config
        self._cores = cores
        self._outline = opener.prepared.outline
        self._index = self._outline.index or _ONE_GRAPH
        self._default = config.signature_name or self._index.default or SERVING_DEFAULT
        self._backlog = Backlog(opener.name)
        self._outcomes: dict[int, Batcher | str] = {}  # by graph: its batcher, or why it has none
        self._first: Recipe | None = None  # of the first graph that has opened

    def servable(self) -> Servable:
        opener, entries = self._opener, self._index.entries
        self._require_described_default()
        schedulers, problems = {}, {}
        for name in sorted(entries, key=lambda name: name != self._default):
            outcome = self._strict(name, entries[name])
            if isinstance(outcome, Batcher):
                schedulers[name] = outcome
            else:
                problems[name] = without_paths(outcome, opener.prepared.model_file.parent)
        if not schedulers:
            raise GraphferryError(next(iter(problems.values()), "it has no signature"))

        assert self._first
        lenient = {}
        for name in schedulers:
            if file := entries[name].lenient_file:
                outcome = self._outcome(file, partial(self._open_lenient, name))
                if isinstance(outcome, Batcher):
                    lenient[name] = outcome
        servable = Servable(
            opener.name,
            opener.version,
            schedulers,
            self._default,
            problems,
            lenient,
            definitions={name: entry.definition for name, entry in entries.items() if self._outline.index},
            state_mark=self._outline.graph(self._first.graph).state_mark,
            instances_by_card=self._cards,
            checks_method_names=opener.host.settings.tf_serving.checks_method_names,
        )
        self._log(servable)
        return servable

    def abandon(self) -> None:
        for outcome in self._outcomes.values():
            if isinstance(outcome, Batcher):
                outcome.close()

    @property
    def _cards(self) -> Mapping[int, int]:
        """Return the instances on each card that it did open on."""
        assert self._first
        return self._opener.cards if self._first.options.device == "cuda" else {}

    @property
    def _is_default_described(self) -> bool:
        described = self._config.message
        return bool(self._opener.prepared.samples_file or described.input or described.output)

    def _require_described_default(self) -> None:
        entry = self._index.entries.get(self._default)
        if self._is_default_described and not (entry and entry.file):
            problem = entry.problem if entry else f"there is only {listing(self._index.callable_names())}"
            raise GraphferryError(
                f"config.pbtxt and samples.npz are for the signature {self._default!r}: {problem}"
            )

    def _strict(self, name: str, entry: Entry) -> Batcher | str:
        if entry.file is None:
            return entry.problem or "it has not been exported"
        return self._outcome(entry.file, partial(self._open_strict, name))

    def _outcome(self, file: str, open_it: Callable[[int], Batcher]) -> Batcher | str:
        graph = self._outline.numbers[file]
        if graph not in self._outcomes:
            try:
                self._outcomes[graph] = open_it(graph)
            except GraphferryError as error:
                is_essential = not self._outline.further or (self._is_default_described and not self._first)
                if is_essential or may_pass(error):
                    raise
                self._outcomes[graph] = str(error)
        return self._outcomes[graph]

    def _open_strict(self, name: str, graph: int) -> Batcher:
        is_default = name == self._default
        sizes = self._batch_sizes(graph, is_default)
        if self._first:
            backend = self._opener.deferred(graph, name, self._first, sizes, is_lenient=False)
        else:
            check = self._config.check if is_default else accept_any
            shapes = stated_shapes(self._config.message) if is_default else {}
            backend, self._first = self._opener.first(graph, check, sizes, shapes)
        return self._batcher(backend, graph, is_default)

    def _open_lenient(self, name: str, graph: int) -> Batcher:
        assert self._first
        backend = self._opener.deferred(graph, name, self._first, (), is_lenient=True)
        return self._batcher(backend, graph, is_default=False)

    def _batcher(self, backend: Backend, graph: int, is_default: bool) -> Batcher:
        settings, is_on_cpu = self._opener.host.settings, not self._cards
        policy = Policy(
            max_rows=self._batching(graph, is_default)[0],
            instances=sum(self._cards.values()) or self._config.instances,
            borrows_cores=is_on_cpu and not settings.threads,
            is_on_cpu=is_on_cpu,
            max_calls=settings.max_queued_calls,
            max_bytes=settings.max_queued_bytes,
            has_proven_rows=self._outline.graph(graph).why_not_batchable is None,
        )
        return Batcher(self._opener.name, self._opener.version, backend, policy, self._cores, self._backlog)

    def _batching(self, graph: int, is_default: bool) -> tuple[int, str]:
        """Return the most rows in a batch, 0 for no batches, and the reason."""
        config, why_not = self._config, self._outline.graph(graph).why_not_batchable
        usual_rows = self._opener.host.settings.tf_serving.max_batch_rows or DEFAULT_MAX_ROWS
        max_rows = usual_rows if config.max_batch_size is None else config.max_batch_size
        if not max_rows:
            return 0, "batching is off: config.pbtxt sets max_batch_size to 0"
        if why_not is None:
            return max_rows, f"batching up to {max_rows} rows: the graph keeps rows independent"
        if config.asks_for_batching and is_default:  # the only graph that it describes
            return max_rows, f"batching up to {max_rows} rows: config.pbtxt says so, although {why_not}"
        return 0, f"batching is off: {why_not}"

    def _batch_sizes(self, graph: int, is_default: bool) -> tuple[int, ...]:
        return batch_sizes(self._batching(graph, is_default)[0], preferred_sizes(self._config.message))

    def _log(self, servable: Servable) -> None:
        assert self._first
        name, version, options = servable.name, servable.version, self._first.options
        if passes := ", ".join(options.passes_off):
            log.info("model %r runs without optimizer passes that may change its answers: %s", name, passes)
        for signature, problem in servable.problems.items():
            if is_callable(signature):
                log.error(
                    "model %r version %s cannot serve signature %r: %s", name, version, signature, problem
                )
        has_default = self._default in servable.schedulers
        if len(servable.schedulers) > 1 or not has_default:
            default = f"the default is {self._default!r}" if has_default else "calls have to name one"
            known = listing(servable.schedulers)
            log.info("model %r version %s has the signatures %s; %s", name, version, known, default)
        if set(self._cards) - {0}:
            log.info(
                "model %r version %s runs on card(s) %s", name, version, ", ".join(map(str, self._cards))
            )
        _, verdict = self._batching(self._first.graph, has_default)
        threads = self._opener.host.settings.threads or f"up to {self._cores.count}"
        seconds = self._opener.prepared.seconds + time.monotonic() - self._started
        log.info(
            "loaded model %r version %s on %s with %s thread(s) in %.1f s; %s",
            *(name, version, options.device, threads, seconds, verdict),
        )
