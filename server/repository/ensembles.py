"""`ensemble_scheduling` in config.pbtxt."""

import logging
from collections import Counter
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from graphferry.errors import GraphferryError
from graphferry.protos.inference import DataType, ModelConfig, ModelInput, ModelOutput
from graphferry.server.core.datatypes import BY_NAME, Datatype
from graphferry.server.core.ensemble import Ensemble, Find, Member, Stage
from graphferry.server.core.memory import Budget
from graphferry.server.core.scheduler import Policy, Scheduler
from graphferry.server.core.servable import SERVING_DEFAULT, Servable
from graphferry.server.core.signature import ANY_SIZE, Signature, TensorSpec
from graphferry.server.core.status import StatusError
from graphferry.server.settings import Settings

log = logging.getLogger(__name__)

MAX_STEPS = 256
_NEWEST = -1
_BY_CONFIG_NAME = {datatype.config_name: datatype for datatype in BY_NAME.values()}


def members_of(config: ModelConfig) -> set[Member]:
    return {stage.member for stage in _stages(config)}


@dataclass(frozen=True)
class Assembler:
    settings: Settings
    memory: Budget

    def assemble(self, name: str, version: str, config: ModelConfig, find: Find) -> Servable:
        """The members must be served. Their later versions are checked call by call."""
        signature = _signature(config)
        stages = _in_order(_stages(config), signature)
        try:
            schedulers = {stage.member: find(stage.member) for stage in stages}
        except StatusError as reason:
            raise GraphferryError(f"a member is not served: {reason}") from None
        _check_wiring(stages, signature, schedulers)
        stateful_members = _stateful_members(stages, schedulers)
        policy = Policy(
            max_rows=config.max_batch_size,
            instances=1,
            borrows_cores=False,
            is_on_cpu=True,
            max_calls=self.settings.max_queued_calls,
            max_bytes=self.settings.max_queued_bytes,
            keeps_state=bool(stateful_members),
            stateful_members=stateful_members,
            idle_seconds=max(scheduler.policy.idle_seconds for scheduler in schedulers.values()),
        )
        ensemble = Ensemble(name, version, signature, policy, stages, find, self.memory)
        members = ", ".join(repr(member.name) for member in schedulers)
        log.info("loaded model %r version %s, an ensemble of %s", name, version, members)
        return Servable(name, version, {SERVING_DEFAULT: ensemble})


def _stages(config: ModelConfig) -> list[Stage]:
    return [
        Stage(
            Member(step.model_name, "" if step.model_version == _NEWEST else str(step.model_version)),
            dict(step.input_map),
            dict(step.output_map),
        )
        for step in config.ensemble_scheduling.step
    ]


def _signature(config: ModelConfig) -> Signature:
    def spec(tensor: ModelInput | ModelOutput) -> TensorSpec:
        datatype = _BY_CONFIG_NAME.get(DataType.Name(tensor.data_type))
        if datatype is None:
            raise GraphferryError(f"config.pbtxt gives no data_type for {tensor.name!r}")
        dims = tensor.reshape.shape if tensor.HasField("reshape") else tensor.dims
        shape = (ANY_SIZE, *dims) if config.max_batch_size else tuple(dims)
        return TensorSpec(tensor.name, datatype, shape, isinstance(tensor, ModelInput) and tensor.optional)

    if not config.output:
        raise GraphferryError("the config.pbtxt of an ensemble must list its inputs and outputs")
    return Signature({x.name: spec(x) for x in config.input}, {y.name: spec(y) for y in config.output}, {})


def _in_order(stages: list[Stage], signature: Signature) -> list[Stage]:
    """Put each stage after those that write its inputs."""
    if not 0 < len(stages) <= MAX_STEPS:
        raise GraphferryError(f"an ensemble has from 1 to {MAX_STEPS} steps, not {len(stages)}")
    writes = Counter([*signature.inputs, *(name for stage in stages for name in stage.outputs.values())])
    if twice := [name for name, count in writes.items() if count > 1]:
        raise GraphferryError(f"the ensemble's tensor {twice[0]!r} has more than one source")
    writers = {name: stage for stage in stages for name in stage.outputs.values()}
    read = [name for stage in stages for name in stage.inputs.values() if name not in signature.inputs]
    if unwritten := [name for name in (*read, *signature.outputs) if name not in writers]:
        raise GraphferryError(f"no step writes the ensemble's tensor {unwritten[0]!r}")
    if idle := [stage for stage in stages if not stage.outputs]:
        raise GraphferryError(f"the step of model {idle[0].member.name!r} has no output_map")
    needs = {stage: [writers[name] for name in stage.inputs.values() if name in writers] for stage in stages}
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as cycle:
        names = " -> ".join(repr(stage.member.name) for stage in cycle.args[1])
        raise GraphferryError(f"the ensemble's steps wait for each other: {names}") from None


def _check_wiring(stages: list[Stage], signature: Signature, schedulers: dict[Member, Scheduler]) -> None:
    datatypes = {name: spec.datatype for name, spec in signature.inputs.items()}
    for stage in stages:
        member = schedulers[stage.member].signature
        try:
            member.require_inputs(stage.inputs)
            for theirs, ours in stage.inputs.items():
                _check_datatype(ours, datatypes[ours], member.input(theirs))
            datatypes |= {ours: member.output(theirs).datatype for theirs, ours in stage.outputs.items()}
        except GraphferryError as error:
            raise GraphferryError(f"in the step of model {stage.member.name!r}: {error}") from None
    for name, spec in signature.outputs.items():
        _check_datatype(name, datatypes[name], spec)


def _stateful_members(
    stages: list[Stage], schedulers: dict[Member, Scheduler]
) -> tuple[tuple[str, str], ...]:
    """Two steps of one version would share its state. The newest version may be any."""
    versions: dict[str, list[str]] = {}
    for stage in stages:
        policy = schedulers[stage.member].policy
        if policy.keeps_state:
            for name, version in policy.stateful_members or [stage.member]:
                versions.setdefault(name, []).append(version)
    for name, used in versions.items():
        if len(used) > 1 and ("" in used or len(set(used)) < len(used)):
            raise GraphferryError(f"model {name!r} keeps state, so it can be in only one step, at any depth")
    return tuple((name, version) for name, used in versions.items() for version in used)


def _check_datatype(tensor: str, datatype: Datatype, target: TensorSpec) -> None:
    if datatype is not target.datatype:
        expected = f"{target.name!r} is {target.datatype.name}"
        raise GraphferryError(
            f"the ensemble's tensor {tensor!r} is written as {datatype.name}, but {expected}"
        )
