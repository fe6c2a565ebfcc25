import numpy as np
import paddle
import paddle.nn.functional as F

from support.draws import legacy_only, pir_only


def _linear(d, op_type, x, scale, axis, bits=8, rounding=0, observes=False):
    zero = paddle.zeros(scale.shape)
    if d.pir:
        limits = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
        state = [paddle.zeros([1]) for _ in range(2)]
        return getattr(paddle._C_ops, op_type)(
            x, scale, zero, *state, axis, bits, *limits, rounding, True, observes
        )[0]
    inputs, attributes = {"X": x, "Scale": scale, "ZeroPoint": zero}, {"quant_axis": axis, "bit_length": bits}
    return d.legacy_op(
        op_type, inputs, {"Y": "float32"}, round_type=rounding, only_observer=observes, **attributes
    )[0]


def _round_trip(d, x, scale, axis):
    return _linear(d, "dequantize_linear", _linear(d, "quantize_linear", x, scale, axis), scale, axis)


@pir_only
def dequantize_in_pir(d):
    """Paddle 3's kernel quantizes again, so the answers come from the operator's definition."""
    x, bits, axis = d.floats(d.size(), 3, 4), d.pick(8, 4), d.each(-1, 1)
    scale = d.weight(1 if axis < 0 else 3, low=1, high=4)
    levels = _linear(d, "quantize_linear", x, scale, axis, bits)
    d.reference = levels * scale.reshape([-1, 1]) / (2 ** (bits - 1) - 1), x * 1
    return (
        _linear(d, "dequantize_linear", levels, scale, axis, bits),
        _linear(d, "dequantize_linear", x, scale, axis, observes=True),
    )


def linear(d):
    x, results = d.floats(d.size(), 3, 8), []
    for axis, scale in ((-1, d.fed([d.pick(2, 3.3, 0)], "float32")), (1, d.weight(3, low=1, high=4))):
        options = d.pick(8, 8, 4), d.each(0, 1), d.pick(False, False, False, True)
        levels = _linear(d, "quantize_linear", x, scale, axis, *options)
        results += (
            [levels] if d.pir else [levels, _linear(d, "dequantize_linear", levels, scale, axis, *options)]
        )
    return (
        results
        if d.pir
        else [*results, _linear(d, "dequantize_linear", d.ints(3, 2, dtype="int8"), scale, 0)]
    )


@legacy_only
def layers(d):
    """onnxruntime must not fuse these into integer kernels that round otherwise."""
    x = _round_trip(d, d.floats(d.size(), 2, 4, 4), d.weight(1, low=2, high=4), -1)
    x = F.conv2d(x, _round_trip(d, d.weight(4, 2, 2, 2), d.weight(4, low=0.7), 0), d.weight(4))
    x = _round_trip(d, F.relu(x), d.weight(1, low=5, high=9), -1).flatten(1)
    weight = _round_trip(d, d.weight(36, 4), d.weight(4, low=0.7), 1)
    return (
        x @ weight,
        d.floats(2, 36) @ weight,
        _round_trip(d, d.floats(2, 36), d.weight(1, low=2, high=4), -1) @ weight,
    )


def _fake(d, op_type, inputs, outputs, **attributes):
    if d.pir:
        results = getattr(paddle._C_ops, op_type)(*inputs.values(), *attributes.values())
        return list(results) if isinstance(results, list | tuple) else [results]
    return d.legacy_op(op_type, inputs, dict.fromkeys(outputs.split(), "float32"), **attributes)


def by_largest_size(d):
    x, how = {"X": d.floats(3, 2, d.size())}, {"bit_length": d.pick(8, 4), "round_type": d.each(0, 1)}
    channels = {**how, "quant_axis": d.int(0, 1)}
    return [
        *_fake(d, "fake_quantize_abs_max", x, "Out OutScale", **how),
        *_fake(d, "fake_quantize_dequantize_abs_max", x, "Out OutScale", **how),
        *_fake(d, "fake_channel_wise_quantize_dequantize_abs_max", x, "Out OutScale", **channels),
    ]


@legacy_only
def channels_without_a_mode(d):
    """Paddle 1 saved it so."""
    outputs = {"Out": "float32", "OutScale": "float32"}
    results = d.legacy_op(
        "fake_channel_wise_quantize_abs_max", {"X": d.floats(3, 2, 4)}, outputs, quant_axis=d.each(0, 1)
    )
    results[0].op.desc.remove_attr("is_test")
    return results


def by_stored_scale(d):
    x, scale = d.floats(d.size(), 8), d.weight(1, low=1, high=4)
    how = {"bit_length": d.pick(8, 4), "is_test": True, "round_type": d.each(0, 1)}
    state, outputs = (
        {"InAccum": paddle.ones([1]), "InState": paddle.ones([1])},
        "Out OutScale OutState OutAccum",
    )
    ranged = {"X": x, "InScale": scale, "Iter": paddle.zeros([1], "int64")}
    return [
        _fake(d, "fake_quantize_range_abs_max", ranged, "Out OutScale OutScales", window_size=5, **how)[0],
        _fake(d, "moving_average_abs_max_scale", {"X": x, **state}, outputs, moving_rate=0.9, is_test=True)[
            0
        ],
        *(
            _fake(
                d,
                f"fake_{kind}_moving_average_abs_max",
                {"X": x, "InScale": scale, **state},
                outputs,
                moving_rate=0.9,
                **how,
            )[0]
            for kind in ("quantize", "quantize_dequantize")
        ),
    ]


def dequantize(d):
    x, codes = (
        d.floats(d.size(), 3, 3, low=-99, high=99),
        d.ints(d.size(), 4, low=-128, high=127, dtype="int8"),
    )
    scale, scales, name = d.floats(1), d.floats(3), "fake_channel_wise_dequantize_max_abs"
    return [
        *_fake(d, "fake_dequantize_max_abs", {"X": x, "Scale": scale}, "Out", max_range=127.0),
        *_fake(d, "dequantize_abs_max", {"X": codes, "Scale": scale}, "Out", max_range=100.0),
        *_fake(d, "dequantize_log", {"X": codes, "Dict": d.fed(np.arange(128), "float32")}, "Out"),
        *_fake(d, name, {"X": x, "Scales": [scales]}, "Out", quant_bits=[8], quant_axis=1, x_num_col_dims=1),
        *_fake(
            d,
            name,
            {"X": x, "Scales": [scales, scale]},
            "Out",
            quant_bits=[4, 3],
            quant_axis=0,
            x_num_col_dims=d.each(1, 2),
        ),
    ]
