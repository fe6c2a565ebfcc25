import tensorflow as tf


def passing_on(d):
    x = d.floats(d.size(), 2)
    return (
        tf.stop_gradient(x),
        tf.identity_n([x, d.strings(6, choices=["a", "é", "", b"\xff\0"])]),
        tf.debugging.check_numerics(x, ""),
    )
