"""python -m support.cuda_stand_in COMMAND...: run a command over the stand-in, and print the counters.

Settings come from the environment: CUDA_STAND_IN_CARDS for `StandIn.cards`, and so on.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support.cuda_stand_in import StandIn
from support.cuda_stand_in.building import built

with tempfile.TemporaryDirectory() as scratch:
    gpu = StandIn(built(), Path(scratch, "ledger"))
    chosen = {name: value for name, value in os.environ.items() if name.startswith("CUDA_STAND_IN_")}
    status = subprocess.call(sys.argv[1:], env=os.environ | gpu.environment | chosen)
    print(gpu.counts(), file=sys.stderr)
sys.exit(status)
