"""The steps of gpu_check.py. Each is a module with `run(report, settings)`, and gets a process of its own.

This module and `report` use only the standard library, so that a report is written on any machine.
"""

import json
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

CHECKOUT = Path(__file__).resolve().parents[2]
TESTS = CHECKOUT / "tests"
sys.path.append(str(TESTS))  # for `support`


@dataclass(frozen=True)
class Settings:
    out: Path
    pack: Path
    work: Path
    only: str
    jobs: int
    deadline: float  # as `time.time()`

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**fields | {name: Path(fields[name]) for name in ("out", "pack", "work")})

    @property
    def report(self) -> Path:
        return self.out / "gpu-report.md"

    @property
    def log(self) -> Path:
        return self.out / "gpu-errors.log"

    @property
    def site(self) -> Path:
        """Where the pack and the checkout are installed."""
        return self.work / "site"

    def manifest(self) -> Any:
        return json.loads((self.pack / "manifest.json").read_text())

    def selects(self, name: str) -> bool:
        return bool(re.search(self.only, name))

    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.time())
