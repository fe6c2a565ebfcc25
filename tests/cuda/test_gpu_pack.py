"""The pack for a GPU machine with no network: slimming the provider, and installing from the pieces."""

import importlib
import struct
import subprocess
import sys

import pytest

from support.gpu_check import report_and_settings, step

pack, slimming = map(importlib.import_module, ["pack_gpu_check", "slim_provider"])


def image(architecture, *kernels):
    code = b"".join(b"\0.text." + kernel for kernel in kernels) + bytes(8)
    return struct.pack("<HHIQI8xI32x", 2, 0x101, 64, len(code), 0, architecture) + code


def fat_binary(*images):
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, sum(map(len, images))) + b"".join(images)


def test_slimming_keeps_every_address_and_each_image_that_has_a_kernel_for_us(tmp_path):
    foreign, flash = image(75), b"_ZN11onnxruntime5flash16flash_fwd_kernel"
    plain, mixed = image(90, b"Gather"), image(90, flash, b"Softmax")
    binaries = [
        [foreign, plain, image(120, b"Gather")],
        [image(80, flash, b"Softmax"), mixed],
        [image(90, flash, b"_ZN3cub11EmptyKernel")],
        [image(120, b"Gather")],
    ]
    before = b"host code".join(fat_binary(*images) for images in binaries) + b"host data"
    (file := tmp_path / "provider.so").write_bytes(before)
    slimming.slim(file, 90)

    after = file.read_bytes()
    found = dict(slimming.fat_binaries(after))
    assert [[x.whole for x in images] for images in found.values()] == [
        [plain],
        [mixed],
        [foreign],
        [foreign],
    ]
    assert list(found) == list(dict(slimming.fat_binaries(before))) and len(after) == len(before)
    assert after.count(b"host code") == 3 and after.endswith(bytes(8) + b"host data")
    with pytest.raises(ValueError, match=r"no code for architecture 100, only for \[75, 90\]"):
        slimming.slim(file, 100)


@pytest.fixture
def packed(tmp_path, monkeypatch):
    (tmp_path / "packages").mkdir()
    (tmp_path / "packages/brought.py").write_text("WORD = 'along'\n")
    monkeypatch.setattr(pack, "PIECE", 100)
    _, settings = report_and_settings(tmp_path)
    pack.write_pack(
        settings.pack, pack.compress(tmp_path / "packages"), "{}.{}".format(*sys.version_info), 90
    )
    return settings


def test_the_pack_and_the_checkout_are_installed_without_pip(packed):
    step("installing").unpack(packed)
    step("installing").copy_package(packed.site)
    code = """import brought, graphferry.custom_ops as ops, importlib.metadata as m
print(brought.WORD, ops.__file__, m.version("graphferry"))"""
    words = subprocess.check_output([sys.executable, "-S", "-c", code], cwd=packed.site, text=True).split()
    file = packed.site / "graphferry/custom_ops/__init__.py"
    assert words == ["along", str(file), importlib.metadata.version("graphferry")]


def test_a_missing_piece_is_named(packed):
    (packed.pack / "site.tar.xz.01").unlink()
    with pytest.raises(ValueError, match="missing or damaged"):
        step("installing").unpack(packed)


def test_the_pack_has_our_own_versions_of_what_the_machine_lacks():
    names = dict(each.split("==") for each in pack.requirements())
    assert names["onnx"] == importlib.metadata.version("onnx") and "numpy" not in names
