"""Export a sentence model with its tokenizer and its pooling, as one model from text to vector.

    python examples/embeddings.py FOLDER OUT

FOLDER holds tokenizer.json and onnx/model.onnx, as Xenova/all-MiniLM-L6-v2 does.
"""

import sys
from pathlib import Path

import graphferry
from graphferry import ir, pipelines

if len(sys.argv) != 3:
    sys.exit(__doc__)
folder, out = map(Path, sys.argv[1:])
tokenizer, encoder = pipelines.Tokenizer(folder), graphferry.load(folder / "onnx" / "model.onnx")


def embed(sentence: ir.Variable) -> ir.Variable:
    tokens = tokenizer.encode(sentence[None], pad_to="longest")  # Alone, it needs no padding.
    states = ir.include(encoder, tokens)["last_hidden_state"][0]
    return ir.ops.lp_normalization(ir.ops.reduce_mean(states, [0], keepdims=0))


with ir.Program() as program:
    # Each sentence runs at its own length and cannot affect another, so the server may batch calls.
    vectors = pipelines.each_row([ir.data("text", ("batch",), "string")], embed)
    embedding = ir.ops.identity(vectors, name="embedding")

print(graphferry.export(program, out, outputs=[embedding]).report)
