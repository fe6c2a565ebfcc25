"""Pretend CUDA libraries, over which onnxruntime's real CUDA provider loads and runs without a GPU.

Placement, copies, streams, captures and the host's side of every operator are real. Kernels never run, so
what the device computes is zeros or stale bytes. The stand-in is strict where CUDA may be:

- An asynchronous copy of pinned memory happens only when something waits for its stream or event.
- A copy in the wrong direction or past an allocation, and a launch with an empty grid, are errors.
- Host code that touches device memory ends with SIGSEGV.
- A wait, an allocation or a copy of pageable memory spoils a capture. A replay repeats the captured copies.

In a test, take the fixture `gpu`, a `StandIn`. With `@pytest.mark.on_gpu(**settings)` the whole test runs
over it, in another process. Elsewhere, from tests/: `python -m support.cuda_stand_in COMMAND...`.
"""

import os
import subprocess
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import psutil

from support.cuda_stand_in import forking
from support.cuda_stand_in.building import LIBRARIES

_MAX_CARDS = 8
_HEADER = 2  # numbers before the rows of the ledger; see counters.h


@dataclass(frozen=True)
class Counts:
    """What all the processes over one stand-in have done. Subtract an earlier reading from a later one."""

    launches: int  # of kernels, and of cuBLAS's and cuDNN's operations; a replay adds none
    waits: int  # of the host, for a stream, an event or the device
    uploads: int  # copies from host to device
    upload_bytes: int
    downloads: int
    download_bytes: int
    pageable_copies: int  # those uploads and downloads whose host memory is not pinned
    streams: int  # created
    allocations: int  # of device or pinned memory
    plans: int  # of cuDNN
    searches: int  # for a plan
    captures: int  # that succeeded
    captured_host_copies: int  # uploads and downloads that a graph will repeat with the same addresses
    replays: int
    misuses: int  # calls that CUDA would refuse, each of which is also printed
    pinned_bytes: int  # that living processes hold now
    device_bytes: np.ndarray  # likewise, for each card

    def __sub__(self, earlier):
        return Counts(**{name: value - getattr(earlier, name) for name, value in vars(self).items()})


@dataclass
class StandIn:
    """A pretend machine. A change of its settings holds for the processes that start afterwards."""

    libraries: Path  # from `building.built`
    ledger: Path  # a file for the counters
    cards: int = 1
    capability: int = 90  # 86 is 8.6
    driver: int = 13000  # the newest CUDA that it runs: 12080 is 12.8
    memory: int = 80 << 30  # of each card
    without: tuple[str, ...] = ()  # libraries that are not installed, such as "cudnn"
    fails_captures: bool = False  # when they end
    downloads_zeros: bool = False  # and never stale bytes, which the host might take for a huge size
    trace: bool = False  # prints each kernel that is launched and each wait for a stream, with the stream

    @property
    def environment(self):
        """What to add to the environment of a process, as in `serve(path, env=gpu.environment)`."""
        folders = [str(self.libraries / name) for name in LIBRARIES if name not in self.without]
        numbers = ("cards", "capability", "driver", "memory", "fails_captures", "downloads_zeros", "trace")
        return {
            "LD_LIBRARY_PATH": os.pathsep.join(folders),
            "CUDA_STAND_IN_LEDGER": str(self.ledger),
            **{f"CUDA_STAND_IN_{name.upper()}": str(int(getattr(self, name))) for name in numbers},
        }

    def call(self, function, *arguments, **keywords):
        """Return what a module's top-level function returns in a fresh process, or raise what it raises."""
        return forking.call(self.environment, function, arguments, keywords)

    def run(self, *command):
        return subprocess.run(command, env=os.environ | self.environment, capture_output=True, text=True)

    def poison(self):
        """Kill the context of the next process that copies, as a kernel's illegal address does."""
        self._numbers()[0] = 1

    @property
    def is_poison_pending(self):
        return bool(self._numbers()[0])

    def counts(self):
        numbers = self._numbers()
        scalars = len(fields(Counts)) - 1
        width = 1 + scalars + _MAX_CARDS
        rows = np.array(numbers[_HEADER : _HEADER + numbers[1] * width]).reshape(-1, width)
        for row in rows:
            if not psutil.pid_exists(row[0]):
                row[scalars:] = 0  # Its memory went with it.
        totals = rows[:, 1:].sum(axis=0)
        return Counts(*totals[:scalars].tolist(), totals[scalars:][: self.cards])

    def _numbers(self):
        with self.ledger.open("ab") as file:
            if not file.tell():
                file.write(bytes(8 * _HEADER))
        return np.memmap(self.ledger, np.int64, "r+")
