"""Keras's files, as a format."""

from __future__ import annotations

import contextlib
import functools
import mmap
import zipfile
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.exporter.formats.format import Format, Model, ReferenceJob
from graphferry.exporter.lowering.rules import Dialect
from graphferry.ir.program import Program

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
CONFIG, METADATA, WEIGHTS = "config.json", "metadata.json", "model.weights.h5"  # of a .keras file


class KerasModel(Model):
    def read(self, *, signature: str | None, tag: str | None) -> Program:
        from graphferry.exporter.keras.reading.reader import read

        return read(self.main_file)

    def reference_job(self, program: Program) -> ReferenceJob:
        if any(operator.type.startswith("Lambda>") for operator in program.operators()):
            raise GraphferryError(
                f"{self.main_file} has a Lambda, whose code Keras would run to load it. Verify its SavedModel"
            )
        is_keras_2 = program.meta["keras_version"].startswith("2.")
        package = "tf_keras" if is_keras_2 else "keras"
        return ReferenceJob(
            package=package,
            runner="in_keras.py",
            arguments={
                "package": package,
                "model": self.main_file.parent if self.main_file.name == CONFIG else self.main_file,
                "inputs": program.inputs,
                "outputs": [output.variable for output in program.outputs],
            },
            environment={"TF_CPP_MIN_LOG_LEVEL": "2"},
            hint=f"Keras {program.meta['keras_version']:.20} saved it: choose that release with --python",
        )


class KerasFormat(Format):
    description = "Keras's .keras or .h5 file"
    file_names = r".*\.(keras|h5|hdf5)"

    def from_file(self, file: Path) -> Model | None:
        is_model = _has_model_config(file) if is_hdf5(file) else _is_keras_zip(file)
        return KerasModel(file) if is_model else None

    def find(self, path: Path) -> Model | None:
        """Keras 3 also saves a .keras file's members as a folder, as for the Hugging Face Hub."""
        folder = path.parent if path.name in (CONFIG, METADATA, WEIGHTS) else path
        if all((folder / name).is_file() for name in (CONFIG, METADATA, WEIGHTS)):
            return KerasModel(folder / CONFIG)
        return super().find(path)

    def why_incomplete(self, file: Path) -> str | None:
        if not is_hdf5(file):
            return None
        return (
            "holds weights alone, and not the layers that they belong to. Build the model in Keras, call its "
            'load_weights(PATH), and save it whole: model.save("model.keras")'
        )

    def dialect(self, name: str) -> Dialect | None:
        return dialect_with_rules() if name == "keras" else None


def is_hdf5(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(HDF5_MAGIC)) == HDF5_MAGIC


def _has_model_config(file: Path) -> bool:
    """An attribute's name stands in the file as it is, so this needs no HDF5 library."""
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b"model_config\0") >= 0


def _is_keras_zip(file: Path) -> bool:
    # Whatever is wrong with a damaged archive, unpacking it will say.
    with contextlib.suppress(zipfile.BadZipFile, RuntimeError, ValueError), zipfile.ZipFile(file) as archive:
        return {CONFIG, METADATA} <= set(archive.namelist())
    return False


@functools.cache
def dialect_with_rules() -> Dialect:
    from graphferry.exporter.keras import rules  # noqa: F401  (Importing them registers them.)
    from graphferry.exporter.keras.dialect import keras

    return keras
