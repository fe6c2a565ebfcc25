"""A model in onnxruntime."""

import contextlib
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnxruntime as ort

from graphferry.runtime import conversion
from graphferry.runtime.conversion import BFLOAT16, STRING
from graphferry.runtime.errors import Interrupted, RuntimeFailure, classify
from graphferry.runtime.interface import Interface, ValueInfo
from graphferry.runtime.optimizer.opening import open_guarded
from graphferry.runtime.options import Device, Options
from graphferry.runtime.output_names import names_for_callers

_DEFAULTS = Options()


class Interrupt:
    """Lets any thread stop a run before its next operator."""

    __slots__ = ("is_set", "run_options")

    def __init__(self) -> None:
        self.is_set = False
        self.run_options = ort.RunOptions()

    def set(self) -> None:
        self.is_set = True
        self.run_options.terminate = True


@contextlib.contextmanager
def interrupt_after(seconds: float) -> Iterator[Interrupt]:
    interrupt = Interrupt()
    timer = threading.Timer(seconds, interrupt.set)
    timer.start()
    try:
        yield interrupt
    finally:
        timer.cancel()
        timer.join()


class Runner:
    """A model that is loaded on a device. Threads may share it. It fails with `RuntimeFailure`."""

    def __init__(self, model: bytes | Path, options: Options = _DEFAULTS) -> None:
        self.model = model
        self._session, self.options = open_guarded(model, options)
        outputs = self._session.get_outputs()
        inputs = [*self._session.get_inputs(), *self._session.get_overridable_initializers()]
        in_file = [output.name for output in outputs]
        about = self._session.get_modelmeta()
        self.producer: str = about.producer_name
        self.output_names = names_for_callers(in_file, about.custom_metadata_map)
        self._renamed = {new: old for new, old in zip(self.output_names, in_file, strict=True) if new != old}
        self._bfloat16_outputs = {output.name for output in outputs if output.type == BFLOAT16}
        self._has_seen_binary_output = False
        # `in`, because the type may be optional(tensor(string)).
        self._needs_conversion = any(STRING in x.type or BFLOAT16 in x.type for x in (*inputs, *outputs))

    @property
    def device(self) -> Device:
        return "cpu" if isinstance(self._session, ort.InferenceSession) else "cuda"

    @property
    def captures_graphs(self) -> bool:
        """Whether input shapes that repeat are captured as CUDA graphs, on their second run."""
        return not isinstance(self._session, ort.InferenceSession) and self._session.captures_graphs

    @property
    def inputs(self) -> list[ValueInfo]:
        return _describe(self._session.get_inputs())

    @property
    def inputs_with_defaults(self) -> list[ValueInfo]:
        """Further inputs, for which the file has a value that a run may replace."""
        return _describe(self._session.get_overridable_initializers())

    @property
    def outputs(self) -> list[ValueInfo]:
        described = zip(_describe(self._session.get_outputs()), self.output_names, strict=True)
        return [output._replace(name=name) for output, name in described]

    @property
    def interface(self) -> Interface:
        return Interface(self.inputs, self.inputs_with_defaults, self.outputs)

    def instance(self, *, strings_as_bytes: bool = False) -> "Instance":
        """Return what one thread runs the model with. All instances share the weights."""
        return Instance(self, strings_as_bytes)

    def run(self, outputs: Sequence[str] | None, feeds: Mapping[str, Any]) -> list[Any]:
        """Run once, on an instance of its own. None asks for every output."""
        return self.instance().run(list(outputs or self.output_names), dict(feeds))


class Instance:
    """One thread's use of a `Runner`. Whatever must last from one run to the next belongs here.

    Strings go in as `str` or `bytes`. They come out as `bytes` with `strings_as_bytes`. Otherwise they come
    out as `str`, except in a tensor where one of them is not UTF-8.
    """

    def __init__(self, runner: Runner, strings_as_bytes: bool) -> None:
        self.runner = runner
        self._session = runner._session
        # The Python wrapper repeats checks that our callers have made, and they cost more than a small model.
        self._run = getattr(self._session, "_sess", self._session).run
        self._strings_as_bytes = strings_as_bytes

    def run(self, outputs: list[str], feeds: dict[str, Any], interrupt: Interrupt | None = None) -> list[Any]:
        """Return a value for each name in `outputs`: an array, or a list of arrays for a sequence."""
        run_options = interrupt.run_options if interrupt else None
        if renamed := self.runner._renamed:
            outputs = [renamed.get(name, name) for name in outputs]
        results: list[Any]
        try:
            if self.runner._needs_conversion:
                results = self._run_converted(outputs, feeds, run_options)
            else:
                results = self._run(outputs, feeds, run_options)
        except RuntimeFailure:
            raise
        except Exception as error:  # onnxruntime's errors share no other base
            if interrupt and interrupt.is_set:
                raise Interrupted("the run was interrupted") from None
            raise classify(error) from None
        return results

    def _run_converted(
        self, outputs: list[str], feeds: dict[str, Any], run_options: ort.RunOptions | None
    ) -> list[Any]:
        if self.runner._has_seen_binary_output or self.runner._bfloat16_outputs.intersection(outputs):
            return self._run_with_ort_values(outputs, feeds, run_options)
        converted = {name: conversion.to_feed(name, value) for name, value in feeds.items()}
        try:
            results: list[Any] = self._session.run(outputs, converted, run_options)
        except UnicodeDecodeError:
            conversion.require_library("an output is not UTF-8 text")
            self.runner._has_seen_binary_output = True  # so only this call runs twice
            return self._run_with_ort_values(outputs, feeds, run_options)
        if self._strings_as_bytes:
            return [conversion.encode_strings(result) for result in results]
        return results

    def _run_with_ort_values(
        self, outputs: list[str], feeds: dict[str, Any], run_options: ort.RunOptions | None
    ) -> list[Any]:
        values = {name: conversion.to_ort_value(value) for name, value in feeds.items()}
        results = self._session.run_with_ort_values(outputs, values, run_options)
        return [conversion.from_ort_value(result, self._strings_as_bytes) for result in results]


def _describe(arguments: Iterable[ort.NodeArg]) -> list[ValueInfo]:
    return [ValueInfo(x.name, x.type, tuple(x.shape), x.name) for x in arguments]
