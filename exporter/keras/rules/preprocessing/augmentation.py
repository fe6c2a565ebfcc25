"""The layers that change pictures only in training. At inference most of them still cast integers."""

from typing import Any

from graphferry.exporter.keras.dialect import keras, keras_version
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import DType

keras.only_in_training(
    "Equalization MixUp RandomColorDegeneration RandomColorJitter RandomGrayscale RandomHeight RandomHue"
    " RandomInvert RandomPosterization RandomSaturation RandomWidth",
    otherwise="KeepPictures",
)
keras.only_in_training(
    "AugMix CutMix Mosaic RandAugment RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur"
    " RandomPerspective RandomRotation RandomSharpness RandomShear RandomTranslation RandomZoom Solarization",
    otherwise="CastPictures",
)
keras.only_in_training("RandomBrightness RandomContrast", otherwise="KeepOrCastPictures")


@keras.layer("KeepPictures")
def pictures(op: Emitter, x: Any) -> Value:
    if not isinstance(x, Value):
        raise Unsupported(
            "is given a dict, and only a tensor of pictures is handled", "Call it on the pictures"
        )
    return x


@keras.layer("CastPictures")
def cast_pictures(op: Emitter, x: Any, *, dtype: DType) -> Value:
    return op.cast(pictures(op, x), dtype) if keras_version(op) >= (2, 8) else pictures(op, x)


@keras.layer("KeepOrCastPictures")
def keep_or_cast_pictures(op: Emitter, x: Any, *, dtype: DType) -> Value:
    return pictures(op, x) if keras_version(op) >= (3, 6) else cast_pictures(op, x, dtype=dtype)
