import tensorflow as tf

raw = tf.raw_ops


def batch_norm(d):
    layout, training = d.each(("NHWC", False), ("NHWC", True), ("NCHW", True), ("NHWC", False))
    x, scale = d.floats(d.size(1, 3), 3, 2, 3), d.weight(3)
    stored = {"offset": d.weight(3), "mean": d.weight(3), "variance": d.weight(3, low=0.5, high=2)}
    options = {"epsilon": d.pick(1e-4, 0.1), "data_format": layout, "is_training": training}
    results = []
    for version in ("", "V2", "V3"):
        forward, backward = (
            getattr(raw, f"FusedBatchNorm{version}"),
            getattr(raw, f"FusedBatchNormGrad{version}"),
        )
        y, *statistics = forward(
            x=x, scale=scale, **stored, exponential_avg_factor=d.pick(1, 0.25), **options
        )
        used = statistics[2:] if training else [stored["mean"], stored["variance"], *statistics[4:]]
        reserves = {f"reserve_space_{i}": value for i, value in enumerate(used, 1)}
        results += [
            y,
            *statistics[:2],
            *backward(y_backprop=y * x, x=x, scale=scale, **reserves, **options)[:3],
        ]
    return results


batch_norm.draws = 4


def batch_norm_of_halves(d):
    d.tolerance, layout = 2e-3, d.each("NCHW", "NDHWC")
    x = d.floats(d.size(), *[3] * (len(layout) - 1), dtype="float16")
    stored = {name: d.weight(3, low=0.5) for name in ("scale", "offset", "mean", "variance")}
    return raw.FusedBatchNormV3(x=x, **stored, data_format=layout, is_training=False)[0]


def local_response(d):
    x = d.floats(d.size(1, 2), 2, d.size(1, 2), d.int(1, 6))
    options = {"depth_radius": d.int(0, 4), "bias": d.float(1, 2), "alpha": d.pick(0, 0.1, 1)}
    options["beta"] = d.each(0.5, -0.25, 0.75, 1)
    y = raw.LRN(input=x, **options)
    return y, raw.LRNGrad(input_grads=x + 1, input_image=x, output_image=y, **options)


def first_batch_norm(d):
    """Only graphs of version 8 and before may hold it, as the first published Inception does."""
    tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 8}))
    stored = {name: d.weight(3, low=0.5) for name in ("m", "v", "beta", "gamma")}
    return raw.BatchNormWithGlobalNormalization(
        t=d.floats(d.size(), 2, 2, 3),
        **stored,
        variance_epsilon=0.1,
        scale_after_normalization=d.each(True, False),
    )
