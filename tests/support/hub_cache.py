"""Lay files out as Hugging Face's client caches them."""

import hashlib
import os


def add_snapshot(cache, commit, folder, ref="main"):
    snapshot = cache / "snapshots" / commit
    for name in ("blobs", "refs"):
        (cache / name).mkdir(parents=True, exist_ok=True)
    (cache / "refs" / ref).write_text(commit)
    for file in folder.rglob("*"):
        if file.is_file():
            blob = cache / "blobs" / hashlib.sha256(file.read_bytes()).hexdigest()
            blob.write_bytes(file.read_bytes())
            link = snapshot / file.relative_to(folder)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(os.path.relpath(blob, link.parent))
    return snapshot
