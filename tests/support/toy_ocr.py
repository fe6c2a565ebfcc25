"""Stand-ins for OCR's models. A word is a row of red, green and blue blocks on black."""

import io

import numpy as np
from PIL import Image

from graphferry import ir

CHARACTERS = "b\ng\nr\n"
COLOURS = {"r": (255, 0, 0), "g": (0, 255, 0), "b": (0, 0, 255)}
BLOCK = 12


def toy(function, shape=("n", 3, "height", "width")):
    with ir.Program() as program:
        output = function(ir.data("x", shape))
    return program.prune([output])


def ink(x):
    return ir.ops.sigmoid(-5 * ir.ops.reduce_min(x, [1]))


def letters(x):
    """The classes are the blank, blue, green, red and a space that never comes. Width changes the scores."""
    steps = ir.ops.average_pool(ir.ops.reduce_mean(x, [2], keepdims=0), kernel_shape=[4], strides=[4])
    hues = np.float32([[0, 2, -1, -1, 0], [0, -1, 2, -1, 0], [0, -1, -1, 2, 0]])
    blank = np.float32([3, 0, 0, 0, 0]) + np.float32([1, 0, 0, 0, 0]) * ir.ops.reduce_mean(steps, [1, 2])
    return ir.ops.softmax(ir.ops.transpose(steps, perm=[0, 2, 1]) @ (6 * hues) + blank)


DETECTOR, RECOGNISER = toy(ink), toy(letters)


def page(words, size=(320, 480)):
    """`words` maps top left corners to words."""
    picture = Image.new("RGB", size, "white")
    for (left, top), word in words.items():
        picture.paste("black", (left, top, left + 2 * BLOCK * len(word), top + BLOCK))
        for place, letter in enumerate(word):
            start = left + 2 * BLOCK * place + BLOCK // 2
            picture.paste(COLOURS[letter], (start, top, start + BLOCK, top + BLOCK))
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()
