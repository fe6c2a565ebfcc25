"""Repeat the Dockerfile's steps with no container engine, and leave a target's files in FOLDER.

FOLDER stands in for the image's working folder, and this machine for the base image and its Debian packages.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
WORKDIR = "/opt/graphferry"
NO_EFFECT_ON_FILES = ("CMD", "ENTRYPOINT", "ENV", "EXPOSE", "USER")

Step = tuple[str, str]


def read_stages() -> dict[str, list[Step]]:
    """Return each stage's steps, after those of the stages that it starts from."""
    stages: dict[str, list[Step]] = {}
    text = (CHECKOUT / "Dockerfile").read_text().replace("\\\n", "")
    for instruction, rest in re.findall(r"(?m)^(\w+) (.*)", text):
        if instruction == "FROM":
            parent, _, name = rest.split()
            steps = stages[name] = list(stages.get(parent, ()))
        else:
            steps.append((instruction, rest))
    return stages


def build(stage: str, folder: Path) -> None:
    steps = read_stages()[stage]
    with tempfile.TemporaryDirectory(dir=folder.parent) as finished:
        # Every stage is built at the same path, since a virtual environment holds its own.
        for other in {match[1] for _, rest in steps if (match := re.match(r"--from=(\S+)", rest))}:
            build(other, folder)
            folder.rename(Path(finished, other))
        folder.mkdir()
        for instruction, rest in steps:
            match instruction, rest.split():
                case "RUN", ["apt-get", *_]:
                    pass
                case "RUN", _:
                    subprocess.run(rest.replace(WORKDIR, str(folder)), shell=True, cwd=folder, check=True)
                case "COPY", [".", target]:
                    copy_context(folder / target)
                case "COPY", [flag, source, target]:
                    origin = Path(finished, flag.removeprefix("--from="))
                    (origin / Path(source).relative_to(WORKDIR)).rename(folder / target)
                case _ if instruction not in NO_EFFECT_ON_FILES and (instruction, rest) != (
                    "WORKDIR",
                    WORKDIR,
                ):
                    raise SystemExit(f"cannot run `{instruction} {rest}`")


def copy_context(target: Path) -> None:
    """Follow .dockerignore, which lists what to keep at the top and then what to drop at any depth."""
    rules = (CHECKOUT / ".dockerignore").read_text()
    kept, dropped = re.findall(r"(?m)^!(.+)", rules), re.findall(r"(?m)^\*\*/(.+)", rules)

    def ignore(parent: str, names: list[str]) -> set[str]:
        is_top = Path(parent) == CHECKOUT
        return set(names) - set(kept) if is_top else shutil.ignore_patterns(*dropped)(parent, names)

    shutil.copytree(CHECKOUT, target, symlinks=True, ignore=ignore)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=["cpu", "cuda", "tf-serving"])
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="It must not exist yet.")
    arguments = parser.parse_args()
    build(arguments.target, arguments.folder.resolve())
