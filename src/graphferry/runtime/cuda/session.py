"""A model on a GPU."""

import contextlib
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime as ort

from graphferry.runtime.cuda import contexts, driver, graphs
from graphferry.runtime.cuda.branches import Branches, divide_by_streams
from graphferry.runtime.cuda.buffers import DeviceArray, Staging
from graphferry.runtime.cuda.capture import CapturedPart
from graphferry.runtime.cuda.plain import PlainPart
from graphferry.runtime.cuda.preparing import Prepared, prepare
from graphferry.runtime.cuda.provider import open_on_provider
from graphferry.runtime.cuda.splitting import NotCapturable, Split, has_marks
from graphferry.runtime.errors import InputsRejected, RuntimeFailure, classify
from graphferry.runtime.options import Options
from graphferry.runtime.sessions import open_on_cpu

log = logging.getLogger(__name__)


class CudaSession:
    """Has the methods of `ort.InferenceSession` that `Runner` uses. Threads may share it."""

    def __init__(self, model: bytes | Path, options: Options) -> None:
        self._options = options
        self._card = options.cuda.card
        source = repr(str(model)) if isinstance(model, Path) else "a model in memory"
        self._subject = options.cuda.subject or source
        self._idle: list[Staging] = []
        self._whole: PlainPart | None = None
        self._parts: list[PlainPart | CapturedPart | Branches] = []
        prepared = prepare(model, options)
        with contexts.watched(self._card):
            driver.use_card(self._card)
            self._open(prepared)
        self._checks = prepared.input_checks and open_on_cpu(
            graphs.serialized(prepared.input_checks), options
        )

    @property
    def captures_graphs(self) -> bool:
        return any(isinstance(part, CapturedPart) and part.is_capturing for part in self._parts)

    def get_inputs(self) -> list[Any]:
        return self._inputs

    def get_overridable_initializers(self) -> list[Any]:
        return self._defaults

    def get_outputs(self) -> list[Any]:
        return self._outputs

    def get_modelmeta(self) -> Any:
        return self._about

    def run(self, outputs: list[str], feeds: dict[str, Any], run_options: ort.RunOptions | None) -> Any:
        if not self._whole:
            self._check_names(outputs, feeds)
        if self._checks:
            self._checks.run(None, self._checked(feeds), run_options)
        with contexts.watched(self._card), self._staging() as staging:
            if self._whole:
                return _as_given(feeds, outputs, self._whole.fetch(outputs, feeds, staging, run_options))
            values = dict(feeds)
            for part in self._parts:
                values |= part.run(values, staging, run_options)
            values |= staging.download({x: values[x] for x in outputs if isinstance(values[x], DeviceArray)})
            return _as_given(feeds, outputs, [values[name] for name in outputs])

    def run_with_ort_values(
        self, outputs: list[str], feeds: dict[str, ort.OrtValue], run_options: ort.RunOptions | None
    ) -> Any:
        assert self._whole  # Only strings and bfloat16 come this way.
        if self._checks:
            self._checks.run_with_ort_values(None, self._checked(feeds), run_options)
        with contexts.watched(self._card):
            driver.use_card(self._card)
            results = self._whole.session.run_with_ort_values(outputs, feeds, run_options)
        return [feeds.get(name, result) for name, result in zip(outputs, results, strict=True)]

    def _open(self, prepared: Prepared) -> None:
        if branches := divide_by_streams(prepared.model, self._subject):
            self._describe(open_on_provider(prepared.model, prepared.folder, self._options))
            self._parts = [Branches(branches, prepared.folder, self._options)]
            return
        wish = self._options.cuda.captures_graphs
        is_asked_for = bool(wish) or has_marks(prepared.model)
        try:
            if wish is False:
                raise NotCapturable("they are turned off")
            self._parts += self._open_parts(prepared, is_asked_for)
        except (NotCapturable, RuntimeFailure) as error:
            contexts.check(self._card)
            reason = str(error)
        else:
            return
        self._whole = PlainPart(open_on_provider(prepared.model, prepared.folder, self._options), self._card)
        self._describe(self._whole.session)
        level = logging.WARNING if is_asked_for and wish is not False else logging.DEBUG
        log.log(level, "%s runs without CUDA graphs: %s", self._subject, reason)

    def _open_parts(self, prepared: Prepared, is_asked_for: bool) -> list[PlainPart | CapturedPart]:
        folder, options = prepared.folder, self._options
        split = Split(prepared.model)
        parts = split.parts(is_asked_for=is_asked_for)
        is_one = parts[0].model is prepared.model
        if not is_one:  # The parts know less of the shapes.
            self._describe(open_on_provider(prepared.model, folder, options))
        opened = [
            CapturedPart(part.model, folder, options, self._subject)
            if part.is_captured
            else PlainPart(open_on_provider(part.model, folder, options), self._card)
            for part in parts
        ]
        if is_one:
            self._describe(opened[0].session)
        if split.obstacles:
            level = logging.INFO if is_asked_for else logging.DEBUG
            if has_marks(prepared.model):
                level = logging.WARNING
            log.log(level, "CUDA graphs hold only part of %s: %s", self._subject, split.obstacles[0])
        return opened

    def _describe(self, session: ort.InferenceSession) -> None:
        """Copy what a session says of its model. Its own answers would keep it open."""
        self._inputs = _copied(session.get_inputs())
        self._defaults = _copied(session.get_overridable_initializers())
        self._outputs = _copied(session.get_outputs())
        about = session.get_modelmeta()
        self._about = SimpleNamespace(
            producer_name=about.producer_name, custom_metadata_map=about.custom_metadata_map
        )

    @contextlib.contextmanager
    def _staging(self) -> Iterator[Staging]:
        """Lend the run a stream and buffers. There are as many as runs have been under way at once."""
        try:
            driver.use_card(self._card)
            try:
                staging = self._idle.pop()
            except IndexError:
                staging = Staging()
            try:
                yield staging
            except BaseException:
                staging.stream.finish()  # Copies may still be using its buffers.
                staging.free_device_buffers()  # So may the kernels of a failed run, which nothing waits for.
                raise
            else:
                staging.free_device_buffers(if_large=True)
            finally:
                self._idle.append(staging)
        except driver.CudaError as error:
            raise classify(error) from None

    def _check_names(self, outputs: list[str], feeds: dict[str, Any]) -> None:
        """No part knows all of them."""
        required = {x.name for x in self._inputs if not x.type.startswith("optional")}
        for problem, names in (
            ("needs the input", required - feeds.keys()),
            ("has no input", feeds.keys() - {x.name for x in (*self._inputs, *self._defaults)}),
            ("has no output", set(outputs) - {x.name for x in self._outputs}),
        ):
            if names:
                raise InputsRejected(f"the model {problem} {min(names)!r}")

    def _checked(self, feeds: dict[str, Any]) -> dict[str, Any]:
        assert self._checks
        return {x.name: feeds[x.name] for x in self._checks.get_inputs() if x.name in feeds}


def _as_given(feeds: dict[str, Any], outputs: list[str], results: list[Any]) -> list[Any]:
    """onnxruntime downloads an output that is also an input without waiting for its own upload of it."""
    return [
        np.array(feeds[name], x.dtype)
        if name in feeds and isinstance(x, np.ndarray) and x.dtype != object
        else x
        for name, x in zip(outputs, results, strict=True)
    ]


def _copied(arguments: Iterable[ort.NodeArg]) -> list[Any]:
    return [SimpleNamespace(name=x.name, type=x.type, shape=x.shape) for x in arguments]
