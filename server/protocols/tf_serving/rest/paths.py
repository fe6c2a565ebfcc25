"""What a path under /v1 names."""

import re
from urllib.parse import unquote

from graphferry.protos.tf_serving import ModelSpec
from graphferry.server.core.status import StatusError, invalid, quote

_VERSION = "(?:/versions/(?P<version>[0-9]+)|/labels/(?P<label>[^/:]+))?"
_PATHS = {
    "GET": f"/v1/models(?:/(?P<name>[^/:]+))?{_VERSION}(?:/(?P<verb>metadata))?",
    "POST": f"/v1/models/(?P<name>[^/:]+){_VERSION}:(?P<verb>predict|classify|regress)",
}
_PATTERNS = {method: re.compile(path, re.IGNORECASE | re.ASCII) for method, path in _PATHS.items()}
_EXPECTED = (
    "GET MODEL, GET MODEL/metadata, or POST MODEL:predict, :classify or :regress, "
    "where MODEL is /v1/models/NAME and then perhaps /versions/NUMBER or /labels/LABEL"
)
_MAX_VERSION = 2**63 - 1


def parse_path(method: str, path: str) -> tuple[ModelSpec, str]:
    """Return the model, and the word that ends the path, if any. `path` is still percent-encoded."""
    found = _PATTERNS[method].fullmatch(path)
    if not found:
        raise malformed(method, path)
    if not found["name"]:
        raise invalid("Missing model name in request; expected /v1/models/NAME")
    spec = ModelSpec(name=_decoded(found["name"]))
    if found["version"]:
        spec.version.value = _number(found["version"])
    if found["label"]:
        spec.version_label = _decoded(found["label"])
    return spec, (found["verb"] or "").lower()


def malformed(method: str, path: str) -> StatusError:
    return invalid(f"Malformed request: {method} {path[:200]}; expected {_EXPECTED}")


def _decoded(part: str) -> str:
    """A path can spell what UTF-8 cannot."""
    return unquote(part).encode(errors="replace").decode()


def _number(version: str) -> int:
    digits = version.lstrip("0") or "0"
    if len(digits) > len(str(_MAX_VERSION)) or int(digits) > _MAX_VERSION:
        raise invalid(f"Failed to convert version: {quote(version)} is over {_MAX_VERSION}")
    return int(digits)
