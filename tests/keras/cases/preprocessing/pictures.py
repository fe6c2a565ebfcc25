from tensorflow import keras

from support.draws import keras_3_only

layers = keras.layers


def resize_and_crop(d):
    shape = d.size(1, 2), d.size(4, 9), d.size(4, 9), 2
    x, pixels = d.floats(*shape), d.ints(*shape, low=0, high=255, dtype="uint8")
    methods = ["bicubic", "lanczos3", "lanczos5"] + ["area", "gaussian", "mitchellcubic"] * (
        d.generation == 2
    )
    results = [
        layers.Resizing(3, 5, d.pick(*methods))(x),
        layers.Resizing(d.int(2, 6), d.int(2, 6), crop_to_aspect_ratio=True)(x),
        layers.Resizing(5, 3, "nearest")(pixels),
        layers.Resizing(4, 2)(pixels),
        layers.CenterCrop(3, 4)(pixels),
        layers.CenterCrop(d.int(5, 10), 3)(x),
        layers.RandomCrop(3, d.int(2, 5))(x),
    ]
    d.tolerance = 1e-3
    return results


@keras_3_only
def pad_and_change_contrast(d):
    sizes, data_format = (d.size(4, 9), d.size(4, 9)), d.each("channels_last", "channels_first")
    shape = (*sizes, 2) if data_format == "channels_last" else (2, *sizes)
    x, flat = (
        d.ints(d.size(1, 2), *shape, low=20, high=60, dtype="float32"),
        d.floats(2, 2, 2, 1, low=1, high=1),
    )
    options = {"data_format": data_format}
    d.tolerance = 1e-3
    return [
        layers.Resizing(3, 7, pad_to_aspect_ratio=True, fill_value=0.5, **options)(x),
        layers.Resizing(3, 2, d.pick("bilinear", "bicubic"), antialias=True, **options)(x),
        layers.CenterCrop(3, 2, **options)(x),
        layers.AutoContrast(d.each((0, 255), (0, 64)), **options)(x),
        layers.AutoContrast((0, 2))(flat),
        layers.ContrastLimitedAdaptiveHistogramEqualization((0, 255), d.pick(0, 40.0), (2, 3), **options)(x),
        layers.MaxNumBoundingBoxes(3)(x),
    ]


@keras_3_only
def pad_boxes(d):
    rows, count = d.size(), d.size()
    found = {"boxes": d.floats(rows, count, 4), "labels": d.ints(rows, count, dtype="int32")}
    data = {"images": d.floats(rows, 2, 2, 1), "bounding_boxes": found}
    return layers.MaxNumBoundingBoxes(2, bounding_box_format="xyxy")(data)


def augment(d):
    pixels = d.ints(d.size(1, 2), 3, 3, 3, low=0, high=255, dtype="uint8")
    one_factor = "Brightness Contrast Rotation Zoom" + " Height Width" * (d.generation == 2)
    augmenters = [layers.RandomFlip(), layers.RandomTranslation(0.1, 0.1)]
    if d.generation == 3:
        one_factor += " ColorDegeneration Hue Saturation Sharpness"
        plain = "AugMix CutMix MixUp Mosaic RandAugment Solarization RandomColorJitter"
        plain += " RandomElasticTransform RandomErasing RandomGaussianBlur RandomGrayscale RandomInvert"
        augmenters += [getattr(layers, name)() for name in f"{plain} RandomPerspective RandomShear".split()]
        augmenters += [
            layers.RandomPosterization(4),
            layers.Pipeline([layers.Equalization(), layers.Rescaling(2)]),
        ]
    augmenters += [getattr(layers, f"Random{name}")(0.2) for name in one_factor.split()]
    return [layer(pixels) for layer in augmenters]


augment.draws = 1
