import paddle


def viterbi_decode(d):
    sequences, bounded = d.size(), d.each(True, False)
    potentials, lengths = d.floats(sequences, d.size(5, 7), 4), d.ints(sequences, low=1, high=5)
    return paddle.text.viterbi_decode(potentials, d.weight(4, 4), lengths, bounded)


def crf_decoding(d):
    sequences, tags = d.size(), d.pick(3, 9, 17)
    inputs = {
        "Emission": d.tensor(d.random.standard_normal, sequences, 6, tags, dtype="float32"),
        "Transition": d.weight(tags + 2, tags),
        "Length": d.ints(sequences, low=1, high=5),
    }
    return d.legacy_op("crf_decoding", inputs, {"ViterbiPath": "int64"})
