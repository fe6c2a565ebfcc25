import tensorflow as tf

raw = tf.raw_ops


def greedy_decoder(d):
    count = d.size()
    logits = d.ints(6, count, 3, low=-2, high=2, dtype=d.pick("float32", "float64"))
    given = {"inputs": logits, "sequence_length": d.ints(count, low=0, high=6, dtype="int32")}
    return [
        raw.CTCGreedyDecoder(**given, merge_repeated=merge, blank_index=d.int(-3, 2))
        for merge in (False, True)
    ]


def beam_search_decoder(d):
    count, width = d.size(), d.each(3, 1, 7, 100)
    return raw.CTCBeamSearchDecoder(
        inputs=d.tensor(d.random.standard_normal, 12, count, 4, dtype=d.pick("float32", "float64")),
        sequence_length=d.ints(count, low=1, high=12, dtype="int32"),
        beam_width=width,
        top_paths=min(width, 3),
        merge_repeated=d.flag(),
    )


beam_search_decoder.draws = 4


def loss(d):
    count = d.size()
    dense = tf.concat(
        [d.ints(count, 1, low=0, high=1, dtype="int32"), d.ints(count, 3, low=-1, high=2, dtype="int32")], 1
    )
    indices = tf.where(dense >= 0)
    given = {
        "inputs": d.floats(7, count, 4, dtype=d.pick("float32", "float64")),
        "labels_indices": indices,
        "labels_values": tf.gather_nd(dense, indices),
    }
    return [
        raw.CTCLoss(
            **given,
            sequence_length=d.ints(count, low=0 if ignore else 4, high=7, dtype="int32"),
            preprocess_collapse_repeated=d.flag(),
            ctc_merge_repeated=d.flag(),
            ignore_longer_outputs_than_inputs=ignore,
        ).loss
        for ignore in (False, True)
    ]
