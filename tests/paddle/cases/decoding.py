import paddle


def viterbi_decode(d):
    sequences, bounded = d.size(), d.each(True, False)
    potentials, lengths = d.floats(sequences, d.size(5, 7), 4), d.ints(sequences, low=1, high=5)
    return paddle.text.viterbi_decode(potentials, d.weight(4, 4), lengths, bounded)
