"""Damaged .keras and .h5 files, which are read and exported."""

import functools
import zipfile
from unittest import mock

import h5py

import graphferry
from graphferry.exporter.keras.reading import hdf5, hdf5_listing
from support import keras_files, mutation
from support.fuzzing.models import samples


def recorded_file(random, folder):
    return random.choice(samples("keras/recorded/*.npz")).arguments(folder)["source"]


def change_a_member(file, choose, change):
    with zipfile.ZipFile(file) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    name = choose(sorted(contents))
    keras_files.write_zip(file, contents | {name: change(contents[name])})


def export(file):
    graphferry.export(file, file.with_name("out"), check=False)


def damaged_config(random, folder):
    file = recorded_file(random, folder)
    damage = functools.partial(mutation.in_json if random.random() < 0.9 else mutation.in_bytes, random)
    if file.suffix == ".h5":
        with h5py.File(file, "r+") as opened:
            text = damage(opened.attrs["model_config"].encode()).decode(errors="replace")
            opened.attrs["model_config"] = text.replace("\0", "")
    elif random.random() < 0.85:
        change_a_member(file, lambda _: "config.json", damage)
    else:  # the metadata, or a vocabulary
        texts = lambda names: random.choice([name for name in names if not name.endswith(".h5")])  # noqa: E731
        change_a_member(file, texts, functools.partial(mutation.in_bytes, random))
    with mock.patch.object(hdf5, "list_in_a_child", hdf5_listing.answer):  # The HDF5 file is sound.
        export(file)


def in_records(random, data):
    """Most of an HDF5 file is padding, so aim at the bytes that are set. Offsets stay as they are."""
    data = bytearray(data)
    places = [i for i, byte in enumerate(data) if byte and not data[i : i + 8].isalpha()]
    for _ in range(random.choice((1, 2, 8, 30))):
        at = min(random.choice(places) + random.choice((0, 0, 1, 3, 7)), len(data) - 1)
        data[at] = random.choice([random.randrange(256), 0, 1, 255, data[at] ^ 1 << random.randrange(8)])
    return bytes(data)


def damaged_container(random, folder):
    file = recorded_file(random, folder)
    damage = functools.partial(random.choice([in_records] * 4 + [mutation.in_bytes]), random)
    if file.suffix == ".h5" or random.random() < 0.2:
        file.write_bytes(damage(file.read_bytes()))
    else:
        change_a_member(file, lambda _: "model.weights.h5", damage)
    export(file)


TARGETS = {"keras-config": damaged_config, "keras-hdf5": damaged_container}
