"""Stateful draws differ, so those cases compare moments, within at least six standard errors."""

import tensorflow as tf

raw = tf.raw_ops
N = 10_000


def _moments(d, *samples):
    d.tolerance = 0.1
    samples = [tf.cast(x, tf.float64) for x in samples]
    return [
        tf.stack([tf.reduce_mean(x, 0), tf.reduce_mean(abs(x - tf.reduce_mean(x, 0)), 0)]) for x in samples
    ]


def continuous(d):
    dtype, shape = d.each("float32", "float64"), d.fed([N], "int32")
    mean, low = d.floats(2, dtype=dtype), d.floats(2, dtype=dtype)
    bounded = raw.ParameterizedTruncatedNormal(
        shape=[2, N], means=mean, stdevs=tf.ones_like(low), minvals=low, maxvals=low + 2
    )
    plain = [
        f(shape=shape, dtype=dtype)
        for f in (raw.RandomUniform, raw.RandomStandardNormal, raw.TruncatedNormal)
    ]
    gamma = raw.RandomGamma(shape=shape, alpha=d.floats(2, low=0.1, dtype=dtype))
    return _moments(d, *plain, tf.transpose(bounded), gamma)


def discrete(d):
    dtype, shape = d.each("int32", "int64"), d.fed([N], "int32")
    classes = raw.Multinomial(logits=d.floats(2, 3), num_samples=N, output_dtype=dtype)
    counts = raw.RandomPoissonV2(shape=shape, rate=d.fed([0, 1.5, 60], "float32"), dtype=dtype)
    shuffled = raw.RandomShuffle(value=tf.range(N))
    moments = _moments(
        d, tf.random.uniform(shape, 4, 9, dtype), tf.transpose(classes), counts, shuffled[: N // 2] / N
    )
    return *moments, tf.sort(shuffled)[::1000]


def dropout_that_keeps_all(d):
    x = d.floats(d.size(), 3)
    drawn = raw.RandomUniform(shape=tf.shape(x), dtype=tf.float32)
    return x * tf.floor(1.0 + (drawn * 1.0 + 0.0)), tf.where(drawn >= 0.0, x, 0)


def _both_versions(d, name, **arguments):
    seed = d.ints(2, low=-(2**31), high=2**31 - 1, dtype=d.pick("int32", "int64"))
    key, counter, alg = raw.StatelessRandomGetKeyCounterAlg(seed=seed)
    shape = d.fed([d.int(0, 3), 7], "int32")
    first = getattr(raw, name)(shape=shape, seed=seed, **arguments)
    return first, getattr(raw, f"{name}V2")(shape=shape, key=key, counter=counter, alg=alg, **arguments)


def stateless_uniform(d):
    d.tolerance = 0
    return _both_versions(d, "StatelessRandomUniform", dtype=d.each("float32", "float64", "float16"))


def stateless_normal(d):
    dtype = d.each("float32", "float64")
    return [
        _both_versions(d, name, dtype=dtype) for name in ("StatelessRandomNormal", "StatelessTruncatedNormal")
    ]


def stateless_integers(d):
    dtype = d.each("int32", "int64")
    bounds = {"minval": tf.constant(-5, dtype), "maxval": tf.constant(2**31 - 1, dtype)}
    bits = _both_versions(d, "StatelessRandomUniformFullInt", dtype=d.pick(dtype, f"u{dtype}"))
    return bits, _both_versions(d, "StatelessRandomUniformInt", **bounds)


def stateless_multinomial(d):
    logits = d.floats(d.size(2, 4), 6, dtype=d.each("float32", "float64", "float16"))
    masked = logits + tf.constant([0, -float("inf"), 0, float("nan"), 0, -1e4], logits.dtype)
    seed, dtype = d.ints(2, dtype=d.pick("int32", "int64")), d.pick("int32", "int64")
    return tf.random.stateless_categorical(tf.concat([logits, masked], 0), d.fed(5, "int32"), seed, dtype)


def stateless_functions(d):
    return tf.random.stateless_uniform([5], d.ints(2), -1, 1), raw.StatelessRandomGetAlg()


continuous.draws = discrete.draws = stateless_functions.draws = 1
