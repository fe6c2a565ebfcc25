"""A model, as the protocol describes it to callers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from graphferry.protos import inference as pb
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.servable import Servable
from graphferry.server.core.signature import ANY_SIZE, TensorSpec, agree
from graphferry.server.repository.load import DEFAULT_MAX_ROWS
from graphferry.server.repository.platforms import platform_found
from graphferry.server.repository.versions import Versions

Entry = TypeVar("Entry", pb.ModelInput, pb.ModelOutput)


def metadata(
    name: str, servable: Servable, signature_name: str, versions: list[str]
) -> pb.ModelMetadataResponse:
    """`name` is the one that the caller used."""
    described = config(name, servable, signature_name)
    signature = servable.scheduler(signature_name).signature
    rows = _batch_axis(described)

    def tensor(entry: Entry, spec: TensorSpec) -> dict[str, Any]:
        shape = _narrowed(spec, [*rows, *entry.dims]) if entry.dims else spec.advertised_shape
        return {"name": spec.name, "datatype": spec.datatype.name, "shape": shape}

    return pb.ModelMetadataResponse(
        name=name,
        versions=versions,
        platform=described.platform,
        inputs=[tensor(x, signature.inputs[x.name]) for x in described.input if x.name in signature.inputs],
        outputs=[tensor(y, signature.outputs[y.name]) for y in described.output],
    )


def config(name: str, servable: Servable, signature_name: str) -> pb.ModelConfig:
    """Return config.pbtxt, with what it leaves out filled in from the model and the settings in effect."""
    scheduler = servable.scheduler(signature_name)
    signature, policy = scheduler.signature, scheduler.policy
    described = pb.ModelConfig.FromString(servable.config)
    platform = platform_found(described, is_saved_model=bool(servable.definitions))
    if signature_name not in ("", servable.default_signature):  # the only one that the file describes
        described.Clear()
    described.name, described.platform, described.backend = name, platform.name, platform.backend
    described.max_batch_size = _max_batch_size(described, scheduler)
    is_ensemble = described.HasField("ensemble_scheduling")
    if policy.keeps_state and not is_ensemble:  # an export may keep state without a config
        described.sequence_batching.SetInParent()
    elif policy.max_rows and described.max_batch_size and not is_ensemble:
        described.dynamic_batching.SetInParent()
    del described.instance_group[:]
    cards = servable.instances_by_card
    for count in dict.fromkeys(cards.values()):
        gpus = [card for card in cards if cards[card] == count]
        described.instance_group.add(count=count, kind="KIND_GPU", gpus=gpus)
    if not cards and not is_ensemble:
        described.instance_group.add(count=policy.instances, kind="KIND_CPU")

    described.input.extend(
        pb.ModelInput(name=each) for each in _unlisted(signature.listed_inputs, described.input)
    )
    described.output.extend(
        pb.ModelOutput(name=each) for each in _unlisted(signature.outputs.values(), described.output)
    )
    rows = _batch_axis(described)
    for x in described.input:
        x.optional = signature.input(x.name).optional
        _fill_in(x, signature.input(x.name), () if x.name in signature.defaults else rows)
    for y in described.output:
        _fill_in(y, signature.output(y.name), rows)
    return described


def _max_batch_size(described: pb.ModelConfig, scheduler: Scheduler) -> int:
    """Clients take this to say whether `dims` leave out an axis, whether or not calls are stacked."""
    signature, max_rows = scheduler.signature, scheduler.policy.max_rows
    specs = (*signature.inputs.values(), *signature.outputs.values())
    if described.max_batch_size and all(spec.advertised_shape for spec in specs):
        return described.max_batch_size
    if any(x.dims for x in described.input) or any(y.dims for y in described.output):
        return (max_rows or DEFAULT_MAX_ROWS) if signature.has_rows and not described.max_batch_size else 0
    return max_rows


def _batch_axis(described: pb.ModelConfig) -> tuple[int, ...]:
    return (ANY_SIZE,) if described.max_batch_size else ()


def _unlisted(specs: Iterable[TensorSpec], entries: Iterable[Entry]) -> list[str]:
    listed = {entry.name for entry in entries}
    return [spec.name for spec in specs if spec.name not in listed]


def _fill_in(entry: Entry, spec: TensorSpec, rows: Sequence[int]) -> None:
    entry.MergeFrom(type(entry)(data_type=spec.datatype.config_name))
    shape = _narrowed(spec, [*rows, *entry.dims]) if entry.dims else spec.advertised_shape
    entry.dims[:] = shape[len(rows) :]


def _narrowed(spec: TensorSpec, said: Sequence[int]) -> Sequence[int]:
    """Clients size their inputs by what the config says, so that is shown unless the model contradicts it."""
    if spec.shape is None:
        return said
    if not agree(spec.shape, said):
        return spec.shape
    return [max(pair) for pair in zip(spec.shape, said, strict=True)]


def statistics(servable: Servable, signature_name: str = "") -> pb.ModelStatistics:
    """Without a signature, count the calls of them all."""
    totals = servable.scheduler(signature_name).totals() if signature_name else servable.totals()
    successes = totals.call.count
    return pb.ModelStatistics(
        name=f"{servable.name}.{signature_name}" if signature_name else servable.name,
        version=servable.version,
        last_inference=int(totals.last_run * 1000),
        inference_count=totals.rows,
        execution_count=totals.runs_by_rows.total(),
        inference_stats={
            "success": {"count": successes, "ns": totals.call.total_ns},
            "fail": {"count": totals.failures.total(), "ns": totals.failure_ns},
            "queue": {"count": successes, "ns": totals.queue.total_ns},
            "compute_input": {"count": successes, "ns": totals.input_ns},
            "compute_infer": {"count": successes, "ns": totals.infer_ns},
            "compute_output": {"count": successes, "ns": totals.output_ns},
            "cache_hit": {},
            "cache_miss": {},
        },
        batch_stats=[
            {"batch_size": rows, "compute_infer": {"count": runs, "ns": totals.ns_by_rows[rows]}}
            for rows, runs in sorted(totals.runs_by_rows.items())
        ],
    )


def index(model: Versions) -> Iterator[pb.RepositoryIndexResponse.ModelIndex]:
    entry = pb.RepositoryIndexResponse.ModelIndex
    served = [servable.version for servable in model.servables()]
    problems = model.problems
    for version in dict.fromkeys([*served, *problems]):
        state = "READY" if version in served else "UNAVAILABLE"
        reason = problems.get(version, "").encode(errors="replace").decode()
        yield entry(name=model.name, version=version, state=state, reason=reason)
    if model.is_unloaded:
        yield entry(name=model.name, state="UNAVAILABLE", reason="unloaded")
    elif not served and not problems:
        yield entry(name=model.name, state="LOADING")
