"""Odd strings for the text ops, and damaged tokenizers, vocabularies and models."""

import base64
import functools
import io
import json

import numpy as np
import sentencepiece

import graphferry
from graphferry import ir, pipelines
from graphferry.custom_ops.ops.text.normalization import FORMS
from graphferry.exporter.composites.text import regex
from graphferry.protos import tensorflow
from support import mutation, tiny_tokenizers
from support.fuzzing import models
from support.fuzzing.native_ops import spoilt
from support.fuzzing.python_ops import call_oddly, odd_tensor

WORDS = ["the", "Ferry", "sailing", " ", " ", "##", "[UNK]", "[CLS]", "<s>", "<0xFF>", ".", "\0", "\r\n"]
WORDS += [*"\u00e9\u00df\u0130\u0301\u0345\u0f73\u1100\u1161\u200d\u2581\u4e2d\ufdfa\ufeff\ufffd\U0010ffff"]
NOT_UTF8 = [b"\xff", b"\x80", b"\xc0\x80", b"\xe4\xb8", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"]


def odd_string(random):
    parts = [word.encode() for word in WORDS] + NOT_UTF8 * (random.random() < 0.1)
    string = b"".join(random.choices(parts, k=random.choice((0, 1, 2, 2, 5, 20))))
    return string * random.choice((1,) * 30 + (70, 3000))


def normalize(random, folder):
    call_oddly(random, "NormalizeStrings", odd_string, form=random.choice([*FORMS, "nfc"]))


def find_sources(random, folder):
    def source(random):
        return random.choice([b"NFC:", b"NFKC:"] * 9 + [b""]) + odd_string(random)

    rows = {"rows": np.zeros(5, np.int64)} if random.random() < 0.8 else {}
    offsets = {"offsets": odd_tensor(random, [5], "int64", None)} if rows else {}
    call_oddly(random, "SourceOffsets", source, **rows, **offsets)


def _sometimes_spoilt(random, x):
    return spoilt(random, x) if random.random() < 0.2 else x


def split_at_matches(random, folder):
    pattern = regex.compiled(random.choice([r"\s+", r"(\pL|\b#)+", r"^.|[^a-z]{2,3}$", r"(e*)*r", r"x?"]))
    tables = (_sometimes_spoilt(random, x) for x in (pattern.program, pattern.ranges))
    ir.ops.split_at_matches(odd_tensor(random, [3], "string", odd_string), *tables)


def split_unigrams(random, folder):
    rng = np.random.default_rng(random.getrandbits(32))

    def trie():
        """Nearly every byte leads on, in cycles."""
        size = random.choice((0, 1, 130, 256, 256))
        return np.int32(np.arange(size) | rng.integers(0, 2, size) << 8 | np.arange(size) << 10)

    scores = rng.standard_normal(random.choice((0, 3, 1 << 18, 1 << 18)), np.float32)
    replacements = rng.choice(np.uint8([0, 32, 97, 255]), random.choice((0, 1 << 18, 1 << 18)))
    tables = (_sometimes_spoilt(random, x) for x in (trie(), scores, trie(), replacements))
    texts = odd_tensor(random, [2], "string", odd_string)
    ir.ops.split_unigrams(texts, *tables, unknown_id=random.choice((-1, 0, 2**31 - 1)))


def split_words(random, folder):
    vocabulary = json.dumps({mark + word: i for i, word in enumerate(WORDS) for mark in ("", "##")}).encode()
    if random.random() < 0.5:
        vocabulary = random.choice([mutation.in_json, mutation.in_bytes])(random, vocabulary)
    call_oddly(random, "SplitWordPieces", odd_string, vocabulary=vocabulary.decode(errors="replace"))


@functools.cache
def _sentence_piece_model(kind):
    file = io.BytesIO()
    options = {"vocab_size": 300, "hard_vocab_limit": False, "byte_fallback": True, "minloglevel": 2}
    rule = "nmt_nfkc" if kind == "unigram" else "identity"
    lines = iter(["the ferry is sailing", "\u4e2d caf\u00e9."] * 3)
    train = functools.partial(sentencepiece.SentencePieceTrainer.train, num_threads=1, **options)
    train(sentence_iterator=lines, model_writer=file, model_type=kind, normalization_rule_name=rule)
    return file.getvalue()


def _overwritten(random, data):
    """Keep the length, on which all that surrounds these bytes depends."""
    data = bytearray(data)
    for _ in range(random.choice((1, 1, 3, 30))):
        near_the_start = random.randrange(min(len(data), 64))
        at = random.choice([near_the_start, *random.choices(range(len(data)), k=3)])
        data[at] = random.choice([0, 1, 127, 255, random.randrange(256)])
    return bytes(data)


def sentence_pieces(random, folder):
    model = _sentence_piece_model(random.choice(["unigram", "bpe"]))
    if random.random() < 0.8:
        model = random.choice([_overwritten, _overwritten, mutation.in_bytes])(random, model)
    model = base64.b64encode(model).decode()
    pieces, *_, counts = call_oddly(random, "EncodeSentencePieces", odd_string, model=model)
    given = {"pieces": pieces, "piece_counts": counts} if random.random() < 0.7 else {}
    call_oddly(random, "DecodeSentencePieces", odd_string, model=model, **given)


def _more_steps():
    """Return the steps that published tokenizers have, and the tiny ones lack."""
    space, mark = {"String": " "}, "\u2581"
    first, second, end = ({"id": name, "type_id": int(name == "B")} for name in ("A", "B", "[SEP]"))
    normalizers = [
        {"type": "Prepend", "prepend": mark},
        {"type": "Replace", "pattern": space, "content": mark},
        {"type": "Strip", "strip_left": True, "strip_right": True},
    ]
    splitters = [
        {"type": "Split", "pattern": {"Regex": r"\p{L}+|\s+(?!\S)"}, "behavior": "Isolated", "invert": False},
        {"type": "Digits", "individual_digits": True},
    ]
    decoders = [
        {"type": "Replace", "pattern": {"String": mark}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]
    return {
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitters},
        "decoder": {"type": "Sequence", "decoders": decoders},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [{"Sequence": first}, {"SpecialToken": end}],
            "pair": [{"Sequence": first}, {"SpecialToken": end}, {"Sequence": second}],
            "special_tokens": {"[SEP]": {"id": "[SEP]", "ids": [3], "tokens": ["[SEP]"]}},
        },
    }


def hugging_face(random, folder):
    side = {"direction": random.choice(["Left", "Right"])}
    pads = {"pad_id": 1, "pad_type_id": 0, "pad_token": "[PAD]", "pad_to_multiple_of": 4}
    fields = _more_steps() | {
        "truncation": {"max_length": 9, "strategy": "LongestFirst", "stride": 0, **side},
        "padding": {"strategy": random.choice(["BatchLongest", {"Fixed": 12}]), **pads, **side},
    }
    fields = {name: value for name, value in fields.items() if random.random() < 0.5}
    file = tiny_tokenizers.write_tokenizer(folder, random.choice([*tiny_tokenizers.KINDS]), **fields)
    if random.random() < 0.8:
        damage = random.choice([mutation.in_json, _in_settings, _in_settings, mutation.in_bytes])
        file.write_bytes(damage(random, file.read_bytes()))
    tokenizer = pipelines.Tokenizer(file)
    with ir.Program():
        tokenizer.encode(ir.data("text", ("n",), "string"), pad_to=random.choice([None, "longest", 8]))
    name = random.choice(["Tokenize", "TokenizeToLength", "Detokenize"])
    texts = odd_tensor(random, (random.randrange(4), random.choice((1, 1, 2))), "string", odd_string)
    call_oddly(random, name, tokenizer=file.read_text("utf-8-sig"), texts=texts)


def _in_settings(random, data):
    """Spare the vocabulary, which would take most of the damage."""
    document = json.loads(data)
    vocabulary = document["model"].pop("vocab")
    document = json.loads(mutation.in_json(random, json.dumps(document)))
    if isinstance(document["model"], dict):
        document["model"]["vocab"] = vocabulary
    return json.dumps(document).encode()


def tensorflow_text(random, folder):
    """Damage a constant of a recorded graph, such as a tokenizer's tables, then export it and run it."""
    recording = random.choice(models.samples("tensorflow/recorded/tf_text.npz"))
    options = recording.arguments(folder)
    for file in folder.rglob("model.pb"):
        graph = tensorflow.GraphDef.FromString(file.read_bytes())
        nodes = [node for node in graph.node if node.op != "Placeholder"]  # or the feeds would not fit
        values = [value for node in nodes for _, value in sorted(node.attr.items())]
        (value,) = random.choices(values, [value.ByteSize() for value in values])
        if value.tensor.tensor_content:
            value.tensor.tensor_content = _overwritten(random, value.tensor.tensor_content)
        elif value.s:
            value.s = random.choice([_overwritten, mutation.in_bytes])(random, value.s)
        else:
            mutation.in_message(random, value)
        file.write_bytes(graph.SerializeToString())
    graphferry.export(out_dir=folder / "out", check=False, **options)
    feeds = {
        name: odd_tensor(random, x.shape, "string", odd_string) if x.dtype.kind == "U" else np.asarray(x)
        for name, x in recording.entries("in0:").items()
    }
    graphferry.Session(folder / "out", threads=1).run(feeds)


TARGETS = {
    "normal-forms": normalize,
    "source-offsets": find_sources,
    "regex-splits": split_at_matches,
    "unigrams": split_unigrams,
    "word-pieces": split_words,
    "sentence-pieces": sentence_pieces,
    "tokenizer-json": hugging_face,
    "tensorflow-text": tensorflow_text,
}
