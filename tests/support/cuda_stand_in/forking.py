"""Calls a function over the stand-in, in a fork of a process that has already imported the slow modules.

The loader reads LD_LIBRARY_PATH when a process starts, so the tests' own process cannot be that one.
"""

import ast
import atexit
import faulthandler
import functools
import gc
import importlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
import types
from multiprocessing.connection import Connection
from pathlib import Path

from _pytest.assertion.rewrite import rewrite_asserts

from support.isolation import Died

_PRELOADED = ["onnx", "onnx_ir", "onnxruntime", "graphferry.runtime.runner"]
_SECONDS = 600


def call(environment, function, arguments, keywords):
    pipe = _forker(environment["LD_LIBRARY_PATH"])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "arguments").write_bytes(pickle.dumps((arguments, keywords)))
        pipe.send((folder, os.environ | environment, function.__globals__["__file__"], function.__name__))
        status = pipe.recv()
        output = (folder / "output").read_text(errors="replace")
        if status:
            raise Died(f"It ends with {signal.Signals(-status).name if status < 0 else 'an error'}\n{output}")
        print(output, end="")
        result, error = pickle.loads((folder / "outcome").read_bytes())
    if error:
        raise error
    return result


@functools.cache
def _forker(library_path):
    ours, theirs = multiprocessing.Pipe()
    process = subprocess.Popen(
        [sys.executable, "-c", f"from {__name__} import _serve; _serve({theirs.fileno()})"],
        env=os.environ | {"LD_LIBRARY_PATH": library_path, "PYTHONPATH": str(Path(__file__).parents[2])},
        pass_fds=[theirs.fileno()],
    )
    theirs.close()
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _serve(descriptor):
    pipe = Connection(descriptor)
    for module in _PRELOADED:
        importlib.import_module(module)
    gc.freeze()
    while True:
        try:
            request = pipe.recv()
        except EOFError:
            os._exit(0)
        if not (child := os.fork()):
            try:
                _answer(*request)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        pipe.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _answer(folder, environment, file, name):
    output = os.open(folder / "output", os.O_WRONLY | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    faulthandler.enable()
    faulthandler.dump_traceback_later(_SECONDS, exit=True)
    os.environ.clear()
    os.environ.update(environment)
    arguments, keywords = pickle.loads((folder / "arguments").read_bytes())
    try:
        outcome = pickle.dumps((getattr(_module(file), name)(*arguments, **keywords), None))
    except BaseException as error:  # pytest's failures are no `Exception`
        outcome = _pickled_failure(error)
    (folder / "outcome").write_bytes(outcome)
    sys.stdout.flush()


def _module(file):
    """Import a file whose assertions explain themselves, as they do under pytest."""
    source = Path(file).read_bytes()
    tree = ast.parse(source)
    rewrite_asserts(tree, source)
    module = sys.modules["over_the_stand_in"] = types.ModuleType("over_the_stand_in")
    module.__file__ = file
    exec(compile(tree, file, "exec"), vars(module))
    return module


def _pickled_failure(error):
    story = "".join(traceback.format_exception(error))
    error.add_note(f"Over the stand-in:\n{story}")
    try:
        pickled = pickle.dumps((None, error))
        assert "over_the_stand_in" not in type(error).__module__
        pickle.loads(pickled)
    except Exception:
        return pickle.dumps((None, AssertionError(story)))
    return pickled
