"""Which cards config.pbtxt's `instance_group` puts a model on."""

import logging
from collections import Counter

from graphferry.protos.inference import ModelConfig, ModelInstanceGroup
from graphferry.runtime.options import Device
from graphferry.server.workers.gpus import Gpus

log = logging.getLogger(__name__)

_USUAL_INSTANCES = 2  # one copies its tensors while the other computes


def instances_by_card(name: str, config: ModelConfig, device: Device, gpus: Gpus) -> dict[int, int]:
    """Return no card for a model that runs on the CPU."""
    groups = [group for group in config.instance_group if group.kind != ModelInstanceGroup.KIND_CPU]
    if config.instance_group and not groups:
        return {}
    survey = gpus.survey()
    usable = survey.usable
    if not usable:
        if device == "cuda":
            survey.require(0)
        if any(group.kind == ModelInstanceGroup.KIND_GPU for group in groups):
            log.warning("model %r asks for KIND_GPU, but runs on the CPU: %s", name, survey)
        return {}
    if not groups:
        return {usable[0]: _USUAL_INSTANCES}

    instances: Counter[int] = Counter()
    for group in groups:
        cards = set(group.gpus or (usable[:1] if group.kind == ModelInstanceGroup.KIND_MODEL else usable))
        if device == "auto" and group.kind == ModelInstanceGroup.KIND_AUTO and not cards.issubset(usable):
            log.warning(
                "model %r has a KIND_AUTO group whose `gpus` are not all there: found %s", name, survey
            )
            continue
        for card in sorted(cards):
            survey.require(card)
            instances[card] += group.count or 1
    if instances and len(groups) < len(config.instance_group):
        log.info("model %r runs only on GPUs: its KIND_CPU groups are for when there is none", name)
    return dict(instances)
