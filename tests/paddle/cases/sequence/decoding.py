import paddle


def viterbi_decode(d):
    sequences, bounded = d.size(), d.each(True, False)
    potentials, lengths = d.floats(sequences, d.size(5, 7), 4), d.ints(sequences, low=1, high=5)
    return paddle.text.viterbi_decode(potentials, d.weight(4, 4), lengths, bounded)


def crf_decoding(d):
    tags, is_padded, count = d.pick(3, 9, 17), d.each(True, True, False, False), d.size()
    rows = [count, 6] if is_padded else [d.sequences()]
    emissions, weights = (
        d.tensor(d.random.standard_normal, *rows, tags, dtype="float32"),
        d.weight(tags + 2, tags),
    )
    lengths = d.ints(count, low=0, high=5) if is_padded else None
    labels = d.ints(*([count, 6] if is_padded else [rows[0].total, 1]), low=0, high=2) if d.flag() else None
    if labels is not None and not is_padded:
        (labels,) = d.legacy_op("lod_reset", {"X": labels, "Y": emissions}, {"Out": "int64"})
    if d.pir:
        return paddle._C_ops.crf_decoding(emissions, weights, labels, lengths)
    inputs = {"Emission": emissions, "Transition": weights, "Label": labels, "Length": lengths}
    return d.legacy_op("crf_decoding", inputs, {"ViterbiPath": "int64"})


crf_decoding.draws = 4


def ctc_align(d):
    is_padded, count, dtype = d.each(True, False), d.size(), d.pick("int64", "int32")
    x = d.ints(
        *([count, 6] if is_padded else [d.sequences(), 1]), low=0, high=d.pick(0, 2, 2, 3), dtype=dtype
    )
    lengths = d.ints(count, 1, low=0, high=6, dtype=dtype) if is_padded else None
    options = {"blank": d.int(0, 1), "merge_repeated": d.flag(), "padding_value": d.int(0, 9)}
    if d.pir:
        return paddle._C_ops.ctc_align(x, lengths, *options.values())[: 1 + is_padded]
    outputs = dict.fromkeys(["Output", "OutputLength"][: 1 + is_padded], dtype)
    return d.legacy_op("ctc_align", {"Input": x, "InputLength": lengths}, outputs, **options)


def edit_distance(d):
    normalized, rows = d.flag(), d.sequences(high=7)
    if d.each(True, False):
        guesses, truths = (d.ints(rows.count, width, low=0, high=2) for width in (5, 7))
        lengths = d.ints(rows.count, low=0, high=5), d.ints(rows.count, low=int(normalized), high=7)
    else:
        guesses, truths = (d.ints(r, 1, low=0, high=2) for r in (rows, d.sequences(like=rows, high=7)))
        lengths = None, None
    if d.pir:
        return paddle._C_ops.edit_distance(guesses, truths, *lengths, normalized)
    inputs = {"Hyps": guesses, "Refs": truths, "HypsLength": lengths[0], "RefsLength": lengths[1]}
    return d.legacy_op(
        "edit_distance", inputs, {"SequenceNum": "int64", "Out": "float32"}, normalized=normalized
    )
