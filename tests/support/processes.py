"""Other people's servers, run on loopback for a test."""

import random
import shutil
import socket
import subprocess
from contextlib import contextmanager
from itertools import islice

from support.native_build import need
from support.serving import wait_until


def tool(name):
    return need(shutil.which(name), f"`{name}` on PATH; see docs/kubernetes.md")


def free_ports(count):
    """Choose below the range that port 0 draws from, so that no other test's server takes one meanwhile."""
    candidates = random.SystemRandom().sample(range(10_000, 30_000), 1000)
    return list(islice(filter(_is_free, candidates), count))


def _is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


@contextmanager
def running(folder, name, *arguments, is_ready=lambda: True):
    """Run a tool in `folder`, with its log there. `is_ready` may raise `OSError` until the tool listens."""
    log_file = folder / f"{name}.log"
    with log_file.open("ab") as log:
        process = subprocess.Popen([tool(name), *arguments], cwd=folder, stdout=log, stderr=log)

    def has_started():
        assert process.poll() is None, log_file.read_text()[-4000:]
        try:
            return is_ready()
        except OSError:
            return False

    try:
        wait_until(has_started)
        yield process
    finally:
        process.kill()
        process.wait()
