"""Which of a model's versions to serve. config.pbtxt and models.config say so in the same words."""

from collections.abc import Collection

from graphferry.protos.inference import ModelVersionPolicy
from graphferry.protos.tf_serving import ServableVersionPolicy

VersionPolicy = ModelVersionPolicy | ServableVersionPolicy


def choose(policy: VersionPolicy, versions: Collection[int]) -> tuple[list[int], int]:
    """Return the versions that may be served, newest first, and how many of them should be."""
    if policy.HasField("specific"):
        versions = set(policy.specific.versions)
    newest_first = sorted(versions, reverse=True)
    if policy.WhichOneof("policy_choice") in (None, "latest"):
        return newest_first, policy.latest.num_versions or 1
    return newest_first, len(versions)
