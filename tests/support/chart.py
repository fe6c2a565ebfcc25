"""The Helm chart, rendered with no cluster."""

import subprocess
from pathlib import Path

import yaml

from support.processes import tool

CHART = Path(__file__).parents[2] / "helm/graphferry"


class Refused(Exception):
    pass


def render(values, *flags, release="ocr", chart=CHART):
    """Return the objects of a release, by kind and name."""
    command = [tool("helm"), "template", release, chart, "--namespace=shop", "--values=-", *flags]
    done = subprocess.run(command, input=yaml.safe_dump(values), capture_output=True, text=True)
    if done.returncode:
        raise Refused(done.stderr)
    return {
        (each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(done.stdout) if each
    }
