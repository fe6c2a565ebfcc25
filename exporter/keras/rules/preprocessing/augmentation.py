"""The layers that change pictures only in training. At inference most of them still cast integers."""

from typing import Any

from graphferry.exporter.keras.dialect import keras, keras_version
from graphferry.exporter.keras.pictures import cast_pictures, pictures
from graphferry.exporter.lowering import Emitter, Value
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

keras.layer("KeepPictures")(pictures)
keras.layer("CastPictures")(cast_pictures)


@keras.layer("KeepOrCastPictures")
def keep_or_cast_pictures(op: Emitter, x: Any, *, dtype: DType) -> Value:
    return pictures(op, x) if keras_version(op) >= (3, 6) else cast_pictures(op, x, dtype=dtype)
