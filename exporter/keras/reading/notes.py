"""What a user should know of a layer that is exported all the same."""

from __future__ import annotations

from graphferry.exporter.keras.serialized import Config


def note_on(op_type: str, settings: Config, version: tuple[int, ...]) -> str | None:
    if op_type.startswith("tf.random."):
        return "is random, so answers differ from call to call"
    if op_type == "MelSpectrogram" and settings.get("power_to_db"):
        return "counts top_db from the loudest value of its batch, so each answer depends on the rest of it"
    if op_type == "Discretization" and version >= (3, 0) and str(settings["dtype"]).startswith("int"):
        return (
            "bins its input as it is, like model(x). On TensorFlow, Keras's fit and predict first "
            "cut off the fractions: to keep that, convert the SavedModel of model.export(FOLDER)"
        )
    return None
