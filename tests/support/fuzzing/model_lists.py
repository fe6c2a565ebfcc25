"""Damaged models.config files, compared with what protobuf reads."""

from google.protobuf import text_format

from graphferry import GraphferryError
from graphferry.protos.tf_serving import ModelServerConfig
from graphferry.server.repository import model_list, version_policy
from support.fuzzing.triton_config import damaged

TEXT = """
model_config_list {
  config {
    name: "pinned" base_path: "/models/a" model_platform: "tensorflow"
    model_version_policy { specific { versions: [1, 3] } }
    version_labels { key: "stable" value: 1 }
  }
  config { name: "b" base_path: "/models/b" model_version_policy { latest { num_versions: 2 } } }
}
"""


def read(random, folder):
    file = folder / "models.config"
    file.write_bytes(damaged(random, TEXT, ModelServerConfig))
    try:
        models = model_list.parse(model_list.text_of(file), file) or {}
    except GraphferryError as error:
        assert str(error).isprintable(), "the message is no line for a log"
        raise
    configs = text_format.Parse(file.read_text("utf-8-sig"), ModelServerConfig()).model_config_list.config
    assert list(models) == [config.name for config in configs]
    for config, listed in zip(configs, models.values(), strict=True):
        assert (listed.base_path, listed.labels) == (config.base_path, dict(config.version_labels))
        if config.model_version_policy.HasField("specific"):
            chosen, _ = version_policy.choose(listed.policy, [1, 2, 3])
            assert set(chosen) == set(config.model_version_policy.specific.versions)


TARGETS = {"models-config": read}
