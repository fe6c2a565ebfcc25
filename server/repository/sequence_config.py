"""A model's state and controls, from `sequence_batching` in config.pbtxt and from its file's own mark."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.protos.inference import DataType, ModelSequenceBatching
from graphferry.runtime.state_mark import IDLE_MICROSECONDS, StateMark
from graphferry.server.core.contents import BadContents, Tensor, check_size
from graphferry.server.core.datatypes import BY_NAME, BYTES, Datatype
from graphferry.server.core.job import Step
from graphferry.server.core.memory import Budget
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.sequencer import Sequencer
from graphferry.server.core.sequences import Store
from graphferry.server.core.servable import Servable
from graphferry.server.core.signature import ANY_SIZE, Signature, TensorSpec
from graphferry.server.core.status import StatusError, quote
from graphferry.server.core.stepping import Control, CorrelationId, Flag, State, Stepping
from graphferry.server.repository.config import Config
from graphferry.server.repository.side_files import STATE_FOLDER
from graphferry.server.settings import Settings

_TRITONS_IDLE_MICROSECONDS = 1_000_000
_EMPTY_STRING_BYTES = 4

_KINDS = ModelSequenceBatching.Control
_FLAGS: dict[int, Callable[[Step], bool]] = {
    _KINDS.CONTROL_SEQUENCE_START: lambda step: step.is_start,
    _KINDS.CONTROL_SEQUENCE_END: lambda step: step.is_end,
    _KINDS.CONTROL_SEQUENCE_READY: lambda step: True,  # Our batches have no empty slots.
}
_FLAG_FIELDS = {"int32_false_true": "INT32", "fp32_false_true": "FP32", "bool_false_true": "BOOL"}
_ID_TYPES = ("TYPE_UINT64", "TYPE_INT64", "TYPE_UINT32", "TYPE_INT32", "TYPE_STRING")


class Sequencing:
    """A server has one, since its limits are on the sequences of all models together."""

    def __init__(self, settings: Settings, memory: Budget) -> None:
        self._store = Store(settings.max_sequences, settings.max_state_bytes, memory)

    def with_state(self, servable: Servable, config: Config) -> Servable:
        """Put a `Sequencer` in front of the default signature, if that keeps state."""
        name = servable.default_signature
        model = servable.schedulers.get(name)
        if config.message.HasField("sequence_batching") or servable.state_mark:
            sequencer = self._sequencer(servable.scheduler(), config, servable.state_mark)
        elif model and model.policy.keeps_state:
            # An ensemble: its stages would let steps overtake each other on their way to the state.
            stepping = Stepping(model.signature, (), (), has_rows=False)
            sequencer = Sequencer(model, stepping, self._store, model.policy.idle_seconds)
        else:
            return servable
        schedulers = {key: sequencer if each is model else each for key, each in servable.schedulers.items()}
        # A lenient form of the signature would be a way around the state.
        lenient = {
            key: each for key, each in servable.lenient.items() if schedulers.get(key) is not sequencer
        }
        for unused in {*servable.lenient.values()} - {*lenient.values(), *servable.schedulers.values()}:
            unused.close()
        return replace(servable, schedulers=schedulers, lenient=lenient)

    def _sequencer(self, model: Scheduler, config: Config, state_mark: str) -> Sequencer:
        batching = config.message.sequence_batching
        mark = StateMark.from_json(state_mark) if state_mark else None
        try:
            stepping = _Reader(model.signature, config, self._store.max_bytes).stepping(batching, mark)
        except GraphferryError as error:
            where = "config.pbtxt" if config.message.HasField("sequence_batching") else "its state"
            raise GraphferryError(f"{where}: {error}") from None
        default_idle = IDLE_MICROSECONDS if mark else _TRITONS_IDLE_MICROSECONDS
        idle_seconds = (batching.max_sequence_idle_microseconds or default_idle) / 1e6
        return Sequencer(model, stepping, self._store, idle_seconds)


class _Reader:
    """Checks what is said of one model's state and controls against the model."""

    def __init__(self, signature: Signature, config: Config, max_bytes: int) -> None:
        self._signature = signature
        self._config = config
        self._has_rows = bool(config.max_batch_size)
        self._room = max_bytes

    def stepping(self, batching: ModelSequenceBatching, mark: StateMark | None) -> Stepping:
        if batching.iterative_sequence:
            raise GraphferryError("`iterative_sequence` is not supported: each request gets one response")
        _refuse_repeats(
            "the control", [_kind(c.kind) for each in batching.control_input for c in each.control]
        )
        controls = [self._control(each) for each in batching.control_input]
        marked = [(pair.input, pair.output) for pair in mark.pairs] if mark else []
        states = [self._marked_state(*names) for names in marked]
        for state in batching.state:
            if (state.input_name, state.output_name) not in marked:
                states.append(self._state(state))
            elif state.initial_state:
                raise GraphferryError(
                    f"the model holds the first value of {state.input_name!r} itself: remove `initial_state`"
                )
        if mark and all(control.input.name != mark.start for control in controls):
            start = _KINDS(kind=_KINDS.CONTROL_SEQUENCE_START, bool_false_true=[False, True])
            controls.append(
                self._control(ModelSequenceBatching.ControlInput(name=mark.start, control=[start]))
            )
        _refuse_repeats("the input", [each.input.name for each in states] + [c.input.name for c in controls])
        _refuse_repeats("the output", [state.output_name for state in states])
        return Stepping(self._signature, states, controls, has_rows=self._has_rows)

    def _control(self, control_input: ModelSequenceBatching.ControlInput) -> Control:
        spec = self._input(control_input.name)
        if len(control_input.control) != 1:
            raise GraphferryError(f"the `control_input` {spec.name!r} needs exactly one `control`")
        if any(size not in (1, ANY_SIZE) for size in spec.shape or ()):
            raise GraphferryError(
                f"the control {spec.name!r} is one element, not {list(spec.advertised_shape)}"
            )
        (control,) = control_input.control
        fields = [field for field in _FLAG_FIELDS if getattr(control, field)]
        if control.kind == _KINDS.CONTROL_SEQUENCE_CORRID:
            if fields or _type_name(control.data_type) not in _ID_TYPES:
                raise GraphferryError(
                    f"the control {spec.name!r} needs only a `data_type`, one of {', '.join(_ID_TYPES)}"
                )
            _check_type(spec, _type_name(control.data_type))
            return CorrelationId(spec)
        if len(fields) != 1 or len(values := getattr(control, fields[0])) != 2:
            raise GraphferryError(
                f"the control {spec.name!r} needs two values in one of {', '.join(_FLAG_FIELDS)}"
            )
        _check_type(spec, BY_NAME[_FLAG_FIELDS[fields[0]]].config_name)
        false, true = (np.array(value, spec.datatype.dtype).tobytes() for value in values)
        return Flag(spec, _FLAGS[control.kind], (false, true))

    def _marked_state(self, input_name: str, output_name: str) -> State:
        """The model reads none of the first value that it is given."""
        spec = self._input(input_name)
        return self._paired(spec, output_name, self._zeros(spec, _smallest(spec.advertised_shape)))

    def _state(self, state: ModelSequenceBatching.State) -> State:
        spec = self._input(state.input_name)
        _check_type(spec, _type_name(state.data_type))
        if len(state.initial_state) > 1:
            raise GraphferryError(f"the state {spec.name!r} can have only one `initial_state`")
        if state.initial_state:
            initial = self._initial(spec, state)
        else:  # Triton leaves the contents undefined.
            shape = self._with_rows(spec, state.dims)
            if spec.shape is not None and len(spec.shape) == len(shape):
                shape = tuple(b if a == ANY_SIZE else a for a, b in zip(shape, spec.shape, strict=True))
            initial = self._zeros(spec, _smallest(shape))
        return self._paired(spec, state.output_name, initial)

    def _initial(self, spec: TensorSpec, state: ModelSequenceBatching.State) -> Tensor:
        (initial,) = state.initial_state
        subject = f"the `initial_state` of {spec.name!r}"
        if initial.data_type != state.data_type:
            raise GraphferryError(f"{subject} needs the state's `data_type`, {spec.datatype.config_name}")
        fits = all(b in (a, ANY_SIZE) and a >= 0 for a, b in zip(initial.dims, state.dims, strict=False))
        if not fits or len(initial.dims) != len(state.dims):
            raise GraphferryError(f"{subject} needs `dims` of fixed sizes that fit the state's")
        shape = self._with_rows(spec, initial.dims)
        if initial.HasField("zero_data"):  # whatever its value
            return self._zeros(spec, shape)
        if not initial.data_file:
            raise GraphferryError(f"{subject} needs `zero_data` or a `data_file`")
        size = self._checked_size(spec, shape)
        data = self._config.side_files.read(f"{STATE_FOLDER}/{initial.data_file}")
        if spec.datatype is not BYTES:
            data = data[:size]  # Triton passes over the rest too.
        try:
            check_size(data, spec.datatype, shape)
        except BadContents as problem:
            raise GraphferryError(f"{subject}, {quote(initial.data_file)}, {problem}") from None
        return Tensor(shape, data)

    def _paired(self, spec: TensorSpec, output_name: str, initial: Tensor) -> State:
        if (output := self._signature.outputs.get(output_name)) is None:
            raise GraphferryError(f"the model has no output {quote(output_name)} for the state {spec.name!r}")
        _check_type(output, spec.datatype.config_name)
        is_listed = any(listed.name == output_name for listed in self._config.message.output)
        return State(spec, output_name, initial, is_visible=is_listed)

    def _input(self, name: str) -> TensorSpec:
        if spec := self._signature.inputs.get(name) or self._signature.defaults.get(name):
            return spec
        raise GraphferryError(f"the model has no input {quote(name)} for a state or a control")

    def _with_rows(self, spec: TensorSpec, dims: Sequence[int]) -> tuple[int, ...]:
        """Without a `max_batch_size`, the model's rank shows whether `dims` leave the batch out."""
        lacks_an_axis = spec.shape is not None and len(spec.shape) == len(dims) + 1
        has_rows = self._has_rows or (self._config.max_batch_size is None and lacks_an_axis)
        return (1, *dims) if has_rows else tuple(dims)

    def _zeros(self, spec: TensorSpec, shape: tuple[int, ...]) -> Tensor:
        return Tensor(shape, bytes(self._checked_size(spec, shape)))

    def _checked_size(self, spec: TensorSpec, shape: tuple[int, ...]) -> int:
        """Return the bytes of a first value of zeros, or of empty strings."""
        try:
            spec.check(spec.datatype.name, shape)
        except StatusError as misfit:
            raise GraphferryError(f"the `dims` of a state do not fit the model: {misfit}") from None
        size = math.prod(shape) * _least_bytes(spec.datatype)
        self._room -= size
        if self._room < 0:
            limits = "--max-state-bytes and --memory-bytes"
            raise GraphferryError(f"with {spec.name!r}, one sequence has more state than {limits} allow")
        return size


def _smallest(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(1 if size == ANY_SIZE else size for size in shape)


def _least_bytes(datatype: Datatype) -> int:
    return _EMPTY_STRING_BYTES if datatype is BYTES else datatype.dtype.itemsize


def _kind(number: int) -> str:
    if number not in _KINDS.Kind.values():
        raise GraphferryError(f"there is no `kind` of control with the number {number}")
    return _KINDS.Kind.Name(number)


def _type_name(number: int) -> str:
    return DataType.Name(number) if number in DataType.values() else str(number)


def _check_type(spec: TensorSpec, said: str) -> None:
    if said != spec.datatype.config_name:
        raise GraphferryError(
            f"{spec.name!r} should be {said}, but the model has {spec.datatype.config_name}"
        )


def _refuse_repeats(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise GraphferryError(f"`sequence_batching` has {what} {name!r} twice")
