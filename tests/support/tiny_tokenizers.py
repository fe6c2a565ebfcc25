"""Small tokenizer.json files of the three usual kinds."""

import json

SPECIAL = ["[UNK]", "[PAD]", "[CLS]", "[SEP]"]
_LETTERS = [*"abcdefghilnorsty\u00e9\u4e2d.,"]


def _ids(tokens):
    return {token: number for number, token in enumerate([*SPECIAL, *tokens])}


def _word_piece():
    pieces = ["the", "ferry", "sail", "##ing", *_LETTERS, *(f"##{letter}" for letter in _LETTERS)]
    model = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 20}
    steps = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True}
    return {
        "model": {"type": "WordPiece", "vocab": _ids(pieces), **model},
        "normalizer": {"type": "BertNormalizer", **steps},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
    }


def _byte_pairs():
    alphabet = [chr(code) for code in (*range(33, 127), *range(161, 173), *range(174, 324))]
    merges = ["t h", "th e", "\u0120 the", "i n", "in g"]
    vocabulary = _ids([*alphabet, *(merge.replace(" ", "") for merge in merges)])
    by_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    return {
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges},
        "pre_tokenizer": by_bytes,
        "decoder": by_bytes,
    }


def _unigram():
    pieces = [*SPECIAL, "\u2581the", "\u2581ferry", "\u2581", "sail", "ing", *_LETTERS]
    scores = [[piece, -number / 4] for number, piece in enumerate(pieces)]
    spaces = {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "always"}
    return {
        "model": {"type": "Unigram", "unk_id": 0, "vocab": scores},
        "normalizer": {"type": "NFKC"},
        "pre_tokenizer": spaces,
        "decoder": spaces,
    }


KINDS = {"word_piece": _word_piece, "byte_pairs": _byte_pairs, "unigram": _unigram}


def write_tokenizer(folder, kind="word_piece", **fields):
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    content = {
        "version": "1.0",
        "added_tokens": [{"id": number, "content": token, **flags} for number, token in enumerate(SPECIAL)],
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
    }
    file = folder / "tokenizer.json"
    file.write_text(json.dumps(content | KINDS[kind]() | fields, indent=1, ensure_ascii=False), "utf-8")
    return file
