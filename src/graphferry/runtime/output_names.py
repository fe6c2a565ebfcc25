"""Outputs that have an input's name.

ONNX gives a name to only one value. So such an output has another name in the file, and the model's
metadata says what callers know it by:

    graphferry.output_name.token_ids_out = token_ids
"""

from collections.abc import Mapping, Sequence

KEY_PREFIX = "graphferry.output_name."


def names_for_callers(in_file: Sequence[str], metadata: Mapping[str, str]) -> list[str]:
    """Return each output's name. Metadata that would give one name to two outputs is passed over."""
    names = [metadata.get(KEY_PREFIX + name) or name for name in in_file]
    return names if len(set(names)) == len(set(in_file)) else list(in_file)
