"""A model, as the protocol describes it to callers."""

from collections.abc import Iterator
from typing import Any

from graphferry.protos import inference as pb
from graphferry.server.core.servable import Servable
from graphferry.server.core.signature import TensorSpec
from graphferry.server.repository.versions import Versions

_PLATFORM = "onnxruntime_onnx"


def metadata(servable: Servable, versions: list[str]) -> pb.ModelMetadataResponse:
    def tensor(spec: TensorSpec) -> dict[str, Any]:
        return {"name": spec.name, "datatype": spec.datatype.name, "shape": spec.advertised_shape}

    signature = servable.scheduler().signature
    return pb.ModelMetadataResponse(
        name=servable.name,
        versions=versions,
        platform=_PLATFORM,
        inputs=map(tensor, signature.inputs.values()),
        outputs=map(tensor, signature.outputs.values()),
    )


def config(servable: Servable) -> pb.ModelConfig:
    """Return the configuration in effect."""
    policy = servable.scheduler().policy
    signature = servable.scheduler().signature

    def tensor(spec: TensorSpec) -> dict[str, Any]:
        has_rows = policy.max_rows and spec.name not in signature.defaults
        dims = spec.advertised_shape[1:] if has_rows else spec.advertised_shape
        return {"name": spec.name, "data_type": spec.datatype.config_name, "dims": dims}

    return pb.ModelConfig(
        name=servable.name,
        platform=_PLATFORM,
        backend="onnxruntime",
        max_batch_size=policy.max_rows,
        dynamic_batching=pb.ModelDynamicBatching() if policy.max_rows else None,
        instance_group=[{"count": policy.instances, "kind": "KIND_CPU" if policy.is_on_cpu else "KIND_GPU"}],
        input=[tensor(spec) | {"optional": spec.optional} for spec in signature.listed_inputs],
        output=map(tensor, signature.outputs.values()),
    )


def statistics(servable: Servable) -> pb.ModelStatistics:
    totals = servable.totals()
    successes = totals.call.count
    return pb.ModelStatistics(
        name=servable.name,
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
