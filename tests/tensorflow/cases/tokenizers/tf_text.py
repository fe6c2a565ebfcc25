"""tensorflow-text. Record this family with a Python that has it, and sentencepiece.

Most cases call a kernel itself, since the classes wrap each in hundreds of operators on ragged tensors.
"""

import io
from pathlib import Path

import numpy as np
import sentencepiece
import tensorflow as tf
import tensorflow_text as text
from tensorflow_text.python.ops import (
    byte_splitter,
    fast_bert_normalizer,
    fast_sentencepiece_tokenizer,
    fast_wordpiece_tokenizer,
    normalize_ops,
    regex_split_ops,
    sentencepiece_tokenizer,
    trimmer_ops,
    unicode_script_tokenizer,
    whitespace_tokenizer,
    wordpiece_tokenizer,
)

WORDS = ["the", "The", "un", "believ", "able", "cafe", "caf", "s", "ing", "a", "b", "e", "1", "23", "x" * 13]
MARKS = [*" " * 8, *",.!#~'[]", "##", "[UNK]", "\t", "\n", "  ", "\0", "\x11", "\x7f"]
UNUSUAL = [
    *"\u00c9\u00e9\u00df\u0130\u03a3\u03c2\u1e9e\ufb01\u2460\uff21\u212b\u01c5\u1f88",
    *"\u0301\u0323\u0345\u0f73\uff9e",  # marks
    *"\u4e2d\u6587\u3042\uff76\ud55c\u1100\u1161\u11a8\u0436\u0627\u0915",
    *"\U0001f600\U0001f972\U0001fae0\u2764\ufe0f\u200d\u00ad\ufeff\ufffd\u2581",
    *"\u00a0\u0085\u1680\u2028\u3000\u3002\u2014\u00bf",
]
MALFORMED = [b"\xff", b"\x80", b"\xc3", b"\xe4\xb8", b"\xf0\x9f\x98", b"\xed\xa0\x80", b"\xe0\x80\x80"]
VOCABULARY = (
    "[PAD] [UNK] [CLS] [SEP] the The un cafe caf a b e 1 ss fi x xxx , . # [ \u4e2d \u3002 \U0001f600 "
    "\u03c3 \u1112 ##believ ##able ##s ##ing ##a ##b ##e ##\u00e9 ##23 ##x ##xx ### ##\u6587 ##\u1161"
).split()


def _sample(d, pieces, longest):
    chosen = (d.pick(*pieces) for _ in range(d.int(0, longest)))
    return b"".join(piece if isinstance(piece, bytes) else piece.encode() for piece in chosen)


def _text(d, *shape, pieces=(*WORDS * 4, *MARKS * 2, *UNUSUAL, *MALFORMED), longest=16):
    shape = shape or [d.size(0, 20) if d.number % 2 else 24]
    return d.strings(*shape, choices=[_sample(d, pieces, longest) for _ in range(40)])


def _words(d):
    return _text(
        d, pieces=(*WORDS * 6, "#", "##", "[UNK]", "\x11", *UNUSUAL[:3], "\u6587", *MALFORMED), longest=3
    )


def _splits(d, total, rows, dtype="int64"):
    return d.fed([0, *sorted(d.int(0, total) for _ in range(rows - 1)), total], dtype)


def _table(d):
    values = (
        tf.range(len(VOCABULARY), dtype=tf.int64) - 5
    )  # One piece gets -1, which means that it is missing.
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(VOCABULARY, values), 1)


def normal_forms(d):
    x = _text(d, d.size(0, 3), 8, pieces=(*"aeAI ", *UNUSUAL, *UNUSUAL[13:18] * 4, *MALFORMED))
    return [
        text.case_fold_utf8(x),
        *(text.normalize_utf8(x, form) for form in ("NFC", "nfd", "NFKC", "NFKD")),
    ]


def source_offsets(d):
    pieces = (*"aeAI ", *UNUSUAL, *UNUSUAL[13:18] * 3, *UNUSUAL[22:26] * 3, *MALFORMED)
    normalized, maps = text.normalize_utf8_with_offsets_map(
        _text(d, 6, 4, pieces=pieces), d.each("NFKC", "nfc")
    )
    offsets, splits = np.tile(np.arange(-1, 49), 24), np.arange(25) * 50
    return normalized, normalize_ops.gen_normalize_ops.find_source_offsets(
        tf.reshape(maps, [-1]), offsets, splits
    )


def regex_split(d):
    x, split = _text(d), regex_split_ops.gen_regex_split_ops.regex_split_with_offsets
    patterns = [r"\s+", r"^a|\bb|e$", r"(a)(b)?|[^\x00-\x7f]", r"the|x{2,3}?| ?\d+"]
    return [list(split(x, f"({pattern})", d.pick("", r"(\w+|.)", f"({pattern})"))) for pattern in patterns]


def whitespace_and_bytes(d):
    x, kernels = _text(d), byte_splitter.gen_byte_splitter
    spaces = whitespace_tokenizer.gen_whitespace_tokenizer_v2.tf_text_whitespace_tokenize_with_offsets_v2
    tokens, splits, starts, ends = spaces(x, text.WhitespaceTokenizer()._config)
    again = kernels.tf_text_byte_split_by_offsets(x, starts, ends, splits)
    return tokens, splits, starts, ends, list(again), list(kernels.tf_text_byte_split_with_offsets(x))


def code_points(d):
    splits_type = d.each(tf.int64, tf.int32)
    x = tf.concat([_text(d), ["".join(UNUSUAL)]], 0)
    splits, codes = tf.raw_ops.UnicodeDecode(input=x, input_encoding="UTF-8", Tsplits=splits_type)
    by_script = unicode_script_tokenizer.gen_unicode_script_tokenizer.unicode_script_tokenize_with_offsets
    by_spaces = whitespace_tokenizer.gen_whitespace_tokenizer.whitespace_tokenize_with_offsets
    return list(by_spaces(codes, splits)), list(by_script(codes, splits, keep_whitespace=d.number % 2 == 0))


def word_pieces(d):
    results = wordpiece_tokenizer.gen_wordpiece_tokenizer.wordpiece_tokenize_with_offsets(
        _words(d),
        _table(d).resource_handle,
        suffix_indicator="##",
        max_bytes_per_word=d.pick(100, 9),
        max_chars_per_token=d.pick(0, 2),
        use_unknown_token=d.number % 3 < 2,
        unknown_token="[UNK]",
        split_unknown_characters=d.each(False, True),
        output_row_partition_type=d.pick("row_lengths", "row_splits"),
    )
    return list(results)


word_pieces.draws = 4


def bert_preprocessing(d):
    d.form = "saved_model"
    tokenizer = text.BertTokenizer(d.file("vocab.txt", "\n".join(VOCABULARY).encode()), lower_case=True)
    tokens = tokenizer.tokenize(_text(d)).merge_dims(1, 2)
    trimmed = text.RoundRobinTrimmer(9).trim([tokens, tokens])
    ids, types = text.combine_segments(trimmed, start_of_sequence_id=2, end_of_segment_id=3)
    return text.pad_model_inputs(ids, 12), types


bert_preprocessing.draws = 1


def round_robin(d):
    count, dtype = d.each(3, 2, 1, 4), d.pick("int32", "int64")
    values, splits = [d.ints(20) for _ in range(count)], [_splits(d, 20, 6, dtype) for _ in range(count)]
    budget, kernels = d.ints(low=-1, high=12, dtype="int32"), trimmer_ops.gen_trimmer_ops
    trimmed = kernels.tf_text_round_robin_trim(budget, values, splits)
    return list(trimmed), kernels.tf_text_round_robin_generate_masks(budget, values, splits)


def ngrams(d):
    dense = _text(d, 2, d.size(1, 4), longest=2)
    ragged = tf.RaggedTensor.from_row_splits(_text(d, 14, longest=2), _splits(d, 14, 4), validate=False)
    join = {"reduction_type": text.Reduction.STRING_JOIN, "string_separator": d.pick(" ", "", "\u4e2d")}
    return [text.ngrams(x, d.int(1, 3), **join) for x in (dense, ragged)]


def fast_word_pieces(d):
    prefix, has_words = d.pick("##", "##", "@@", "zz", ""), d.each(False, True)
    d.may_refuse = "" if prefix or has_words else "empty suffix indicator"
    pieces = [prefix + piece[2:] if piece.startswith("##") else piece for piece in VOCABULARY]
    model = text.FastWordpieceTokenizer(
        list(dict.fromkeys(pieces + [prefix] * d.flag())),
        prefix,
        max_bytes_per_word=d.pick(100, 100, 9, 2),
        no_pretokenization=has_words,
        support_detokenization=True,
    )._model
    kernels = fast_wordpiece_tokenizer.gen_fast_wordpiece_tokenizer
    tokens = kernels.fast_wordpiece_tokenize_with_offsets(_words(d) if has_words else _text(d), model)
    ids = d.ints(20, low=0, high=30, dtype="int32")
    return list(tokens), kernels.tf_text_fast_wordpiece_detokenize(ids, _splits(d, 20, 7), model)


def fast_bert_normalize(d):
    model = text.FastBertNormalizer(lower_case_nfd_strip_accents=d.each(True, False))._model
    x, normalize = _text(d), fast_bert_normalizer.gen_fast_bert_normalizer.fast_bert_normalize
    return [list(normalize(x, model, get_offsets)) for get_offsets in (False, True)]


fast_bert_normalize.draws = 1


def _sentence_piece_model(d, kind):
    file, rules = io.BytesIO(), Path("rules.tsv")
    rules.write_text(
        "FB01\t66 69\nFF21\t41\n65 301\tE9\n3000\t20\n9\t20\nAD\t\n"
    )  # The usual ones take 240 KB.
    lines = [
        b" ".join(_sample(d, WORDS[:-1] * 3 + ["x", "xx"] * 4 + UNUSUAL[:3], 3) for _ in range(6))
        for _ in range(60)
    ]
    has_bytes = d.number % 4 == 3
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=file,
        model_type=kind,
        vocab_size=60 + 256 * has_bytes,
        hard_vocab_limit=False,
        byte_fallback=has_bytes,
        normalization_rule_tsv=str(rules),
        add_dummy_prefix=d.pick(True, True, False),
        remove_extra_whitespaces=d.each(True, False),
        user_defined_symbols=["[UNK]"],
        num_threads=1,
        minloglevel=2,
    )
    rules.unlink()
    return file.getvalue()


def sentence_pieces(d):
    ties = [word + "x" * count for word in ("", "the ", "unable ") for count in range(3, 20)]
    kernels, x = sentencepiece_tokenizer.gen_sentencepiece_tokenizer, tf.concat([_text(d), ties], 0)
    model = kernels.sentencepiece_op(model=_sentence_piece_model(d, d.each("unigram", "bpe")))
    flags, out_type = [d.flag() for _ in range(3)], tf.string if d.number % 4 > 1 else tf.int32
    arguments = model, x, d.int(0, 1), 1.0, *flags, out_type, d.pick(tf.int32, tf.int64)
    tokens = kernels.sentencepiece_tokenize_op(*arguments)
    ids = d.ints(20, low=0, high=12, dtype="int32")
    pieces = kernels.sentencepiece_id_to_string_op(model, ids)
    return (
        list(tokens),
        list(kernels.sentencepiece_tokenize_with_offsets_op(*arguments)),
        kernels.sentencepiece_detokenize_op(model, *tokens, *flags),
        kernels.sentencepiece_detokenize_op(model, ids, _splits(d, 20, 6), *flags),
        pieces,
        kernels.sentencepiece_string_to_id_op(model, tf.concat([pieces, x[:4]], 0)),
        kernels.sentencepiece_vocab_size_op(model),
    )


sentence_pieces.draws = 4


def fast_sentence_pieces(d):
    model = text.FastSentencepieceTokenizer(_sentence_piece_model(d, "unigram"))
    kernels = fast_sentencepiece_tokenizer.gen_fast_sentencepiece_tokenizer
    flags, ids = [d.flag() for _ in range(3)], d.ints(20, low=0, high=30, dtype="int32")
    return (
        list(kernels.tf_text_fast_sentencepiece_tokenize(model._converted_model, _text(d), 0, 0, *flags)),
        kernels.tf_text_fast_sentencepiece_detokenize(
            model._converted_model_detokenizer, ids, _splits(d, 20, 6)
        ),
    )


def sampled_sentence_pieces(d):
    d.may_refuse = "nbest_size=0"
    return text.SentencepieceTokenizer(_sentence_piece_model(d, "unigram"), nbest_size=-1).tokenize(_text(d))


sampled_sentence_pieces.draws = 1
