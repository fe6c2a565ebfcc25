"""A toy framework, whose export a child can import at once. Its model `net.toy` is an ONNX file."""

import errno
import os
import shutil
import signal
import threading

from graphferry.errors import GraphferryError


def export(diary, source, out_dir):
    """Add the process's id to the file `diary`, and meet the fault that `diary.fault` names."""
    with diary.open("a") as file:
        print(os.getpid(), file=file)
    if (fault_file := diary.with_suffix(".fault")).exists():
        fault = fault_file.read_text()
        if fault != "SIGSEGV":  # which a second try, with more memory, meets too
            fault_file.unlink()
        if fault == "endless":
            threading.Event().wait()
        if fault.startswith("SIG"):
            signal.raise_signal(getattr(signal, fault))
        try:
            raise {"full": OSError(errno.ENOSPC, "full"), "memory": MemoryError()}.get(fault, ValueError())
        except Exception:  # as the exporter rewords what goes wrong
            raise GraphferryError("cannot export") from None
    out_dir.mkdir()
    folder = source if source.is_dir() else source.parent
    shutil.copy(folder / "net.toy", out_dir / "model.onnx")
    for weights in folder.glob("*.bin"):
        shutil.copy(weights, out_dir)
    return True


def exporters(diary):
    """Return the id of the process that made each export."""
    return [int(line) for line in diary.read_text().split()] if diary.exists() else []


def export_whose_check_crashes(diary, source, out_dir, check=True):
    if check:
        signal.raise_signal(signal.SIGSEGV)
    return export(diary, source, out_dir)
