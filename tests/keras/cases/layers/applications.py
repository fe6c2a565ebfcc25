import importlib

from tensorflow import keras


def blocks(d):
    package = "keras" if d.generation == 3 else "tf_keras"
    convnext = importlib.import_module(f"{package}.src.applications.convnext")
    inception = importlib.import_module(f"{package}.src.applications.inception_resnet_v2")
    classes = [convnext.LayerScale, convnext.StochasticDepth, inception.CustomScaleLayer]
    keras.utils.get_custom_objects().update({layer.__name__: layer for layer in classes})
    x = d.floats(d.size(), 2, 3)
    residual = convnext.StochasticDepth(0.3)(convnext.LayerScale(1e-6, 3)(x))
    return inception.CustomScaleLayer(0.17)([x, residual])
